namespace shapes {
inline __attribute__((always_inline)) int square(int side) { return side * side; }
__attribute__((noinline)) int area(int side) { return square(side) + 1; }
}
volatile int cell;
extern "C" void _start() { for (;;) cell = shapes::area(cell); }
