#include "shapes.h"

NOINLINE long withColdPart(long n) {
    long sum = opaque(n);
    if (__builtin_expect(sum == 42, 0)) {
        complain(sum);
        complain(opaque(sum * n));
        sum = opaque(sum + 7);
    }
    return opaque(sum) + n;
}

// GCC describes the method inside the entry of this function.
NOINLINE long withLocalClass(long n) {
    struct Local {
        static NOINLINE long nested(long m) {
            return shapes::drain<short>(m, [](short a, short b) { return a > b; });
        }
    };
    return Local::nested(n) + Local::nested(n + 1);
}

extern "C" void _start() {
    for (;;) {
        long n = sink;
        sink = crossUnit(n) + twinA(n) + twinB(n + 1) + sortAll(n);
        sink = withColdPart(n) + withLocalClass(n) + withoutDwarf(n);
        sink = shapes::shared<int>(n);
    }
}
