// A freestanding program that is never run: tests make rows from its return addresses.
volatile int sink;
void (*volatile hook)(int);

#define KEEP __attribute__((noinline))
KEEP void leaf(int n) { sink = n; }
static inline __attribute__((always_inline)) void inlined(int n) { leaf(n); sink++; }

// Arithmetic of varied length keeps calls about as sparse as in real code.
#define WORK(n) _Pragma("clang loop unroll(full)") for (int i = 0; i < 2 + (n * n * 7 + n) % 11; i++) sink += i * n;
#define STEP(n, callee) KEEP void step##n(int x) { WORK(n) callee(x); WORK(n + 3) inlined(n); WORK(n + 5) hook(x); sink++; }
#define TEN(d, callee) STEP(d##0, callee) STEP(d##1, step##d##0) STEP(d##2, step##d##1) STEP(d##3, step##d##2) STEP(d##4, step##d##3) \
  STEP(d##5, step##d##4) STEP(d##6, step##d##5) STEP(d##7, step##d##6) STEP(d##8, step##d##7) STEP(d##9, step##d##8)

TEN(1, leaf)
TEN(2, step19)
#ifdef PATCHED
KEEP void patch(void) { sink = 1; sink = 2; sink = 3; }
#endif
TEN(3, step29)

KEEP void __xray_FunctionEntry(void) { leaf(0); sink++; }
void _start(void) { step39(1); sink++; }
