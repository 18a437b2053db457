#include "shapes.h"

// Small enough for link-time optimization to inline into another unit.
long crossUnit(long n) { return opaque(n ^ 0x55) * 3 + sink; }

NOINLINE long twinA(long n) { return opaque(n * 7) + 11; }

NOINLINE long twinB(long n) { return opaque(n * 7) + 11; }

NOINLINE long sortAll(long seed) {
    auto byDigit = [](long a, long b) { return a % 10 < b % 10; };
    return shapes::drain<long>(seed, byDigit) + shapes::shared<int>(seed) + shapes::shared<double>(seed);
}

// Never called. If LONG, it covers live code once it is moved to address 0.
long unused(long seed) {
#ifdef LONG
    asm volatile(".fill 8192, 4, 0");
#endif
    return shapes::drain<unsigned>(seed, [](unsigned a, unsigned b) { return a < b; });
}
