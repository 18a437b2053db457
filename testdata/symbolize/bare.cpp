// Compiled without debug information.
#include "shapes.h"

volatile long sink;

long opaque(long n) { return sink += n; }

void complain(long n) { sink = -n; }

extern "C" long withoutDwarf(long n) { return opaque(n) * opaque(n + 1); }
