// Templates that inline deeply, and need no library on any target.
#pragma once

#define NOINLINE __attribute__((noinline))

extern volatile long sink;
NOINLINE long opaque(long);
__attribute__((cold)) NOINLINE void complain(long);
long crossUnit(long);
long twinA(long);
long twinB(long);
long sortAll(long seed);
extern "C" long withoutDwarf(long);

namespace shapes {

template <class T> inline void exchange(T &a, T &b) {
    T t = a;
    a = b;
    b = t;
}

template <class T, int N> struct Heap {
    T items[N];
    int size = 0;

    template <class Less> void push(T item, Less less) {
        int i = size++;
        items[i] = item;
        while (i > 0 && less(items[(i - 1) / 2], items[i])) {
            exchange(items[(i - 1) / 2], items[i]);
            i = (i - 1) / 2;
        }
    }

    template <class Less> T pop(Less less) {
        T top = items[0];
        items[0] = items[--size];
        for (int i = 0, child; (child = 2 * i + 1) < size; i = child) {
            if (child + 1 < size && less(items[child], items[child + 1]))
                ++child;
            if (!less(items[i], items[child]))
                break;
            exchange(items[i], items[child]);
        }
        return top;
    }
};

template <class T, class Less> inline long drain(long seed, Less less) {
    Heap<T, 64> heap;
    for (long i = 0; i < (seed & 63); ++i)
        heap.push(T(opaque(seed + i)), less);
    long sum = 0;
    while (heap.size > 0)
        sum = sum * 31 + long(heap.pop(less));
    return sum;
}

// Every unit has a copy, and the linker keeps one.
template <class T> NOINLINE long shared(long seed) {
    return drain<T>(seed, [](T a, T b) { return a < b; });
}

} // namespace shapes
