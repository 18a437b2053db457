// Three pretend queries that produce the hard cases of a trace_log. See ../README.md.
#include "profiler.h"

#include <cerrno>
#include <ctime>
#include <stdexcept>
#include <thread>

#define PATCHABLE [[clang::xray_always_instrument, gnu::noinline]]
#define FRAME [[gnu::noinline]]

namespace Work
{
thread_local volatile uint64_t sink;

[[gnu::always_inline]] inline uint64_t mix(uint64_t x)
{
    x ^= x >> 33;
    return x * 0xff51afd7ed558ccdULL + 1;
}

[[gnu::always_inline]] inline void spin(int rounds)
{
    for (int i = 0; i < rounds; ++i)
        sink = mix(sink);
}

PATCHABLE void hashKey(int rounds) { Call call; spin(rounds); }

template <typename T>
PATCHABLE void insertValue(T value) { Call call; hashKey(value); }

PATCHABLE int fibonacci(int n) { Call call; return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

PATCHABLE void writeBlock(int rounds) { Call call; spin(rounds); }

// XRay ends this call at the jump, which makes writeBlock its sibling.
PATCHABLE void finishBlock(int rounds)
{
    {
        Call call;
        spin(rounds);
    }
    [[clang::musttail]] return writeBlock(rounds);
}

PATCHABLE void parseField(int block)
{
    Call call;
    hashKey(1);
    if (block % 5 == 3)
        throw std::runtime_error("bad field");
}

PATCHABLE void parseRow(int block) { Call call; parseField(block); }

PATCHABLE void tryParse(int block)
{
    Call call;
    try
    {
        parseRow(block);
    }
    catch (const std::runtime_error &)
    {
        hashKey(2);
    }
}

PATCHABLE void reportProgress() { spin(1); }
PATCHABLE void throttle() { spin(2); }

PATCHABLE void processBlock(int block)
{
    Call call;
    tryParse(block);
    for (int i = 0; i < 4; ++i)
        insertValue<int>(i);
    insertValue<unsigned long>(2000);
    sink = fibonacci(4);
    finishBlock(block % 2 ? 1 : 3000);
    if (block % 10 == 0)
    {
        reportProgress();
        throttle();
    }
}

PATCHABLE void executeQuery(int blocks)
{
    Call call;
    for (int block = 0; block < blocks; ++block)
        processBlock(block);
}

PATCHABLE void descend(int levels)
{
    Call call;
    hashKey(1);
    if (levels > 1)
        descend(levels - 1);
    hashKey(500);
}

using Memory = Allocator<false, false>;

FRAME void sortBlock() { spin(3000000); }
FRAME void aggregateBlock() { spin(1000000); }

FRAME void waitForDisk()
{
    timespec left = {0, 4000000};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) { }
}

FRAME void readBlock(int block)
{
    size_t size = (block % 4 + 1) << 18;
    void * buffer = Memory::alloc(size, 64);
    waitForDisk();
    if (block % 10 == 0)
    {
        ProfileEvents::increment("SelectedRows", 8192);
        ProfileEvents::increment("SelectedBytes", size);
    }
    spin(300000);
    Memory::free(buffer, size);
}

// Never freed, so that some memory is in use at the end.
FRAME void fillCache() { sink = reinterpret_cast<uintptr_t>(Memory::alloc(1 << 18, 64)); }

FRAME void * growHashTable(size_t size)
{
    void * cells = Memory::alloc(size, 64);
    spin(100000);
    return cells;
}

FRAME void runPipeline()
{
    Sampling sampling;
    void * table = nullptr;
    size_t table_size = 0;
    for (int block = 0; block < 60; ++block)
    {
        readBlock(block);
        aggregateBlock();
        sortBlock();
        if (block % 6 == 0)
            fillCache();
        if (block % 10 == 0)
        {
            size_t size = table ? table_size * 2 : 1 << 20;
            void * grown = growHashTable(size);
            if (table)
                Memory::free(table, table_size);
            table = grown;
            table_size = size;
        }
    }
    Memory::free(table, table_size);
}

template <typename Job>
void runThreads(int count, const char * query_id, Job job)
{
    std::thread threads[3];
    for (int i = 0; i < count; ++i)
        threads[i] = std::thread([=] { attachThread(i ? "QueryPipelineEx" : "TCPHandler", query_id); job(); sink = 0; });
    for (int i = 0; i < count; ++i)
        threads[i].join();
}

template <typename... Functions>
void instrumentAll(Handler handler, Functions *... functions)
{
    (instrument(reinterpret_cast<void *>(functions), handler), ...);
}
}

int main()
{
    using namespace Work;
    instrumentAll(Handler::Profile, hashKey, insertValue<int>, insertValue<unsigned long>, fibonacci, writeBlock, finishBlock,
        parseField, parseRow, tryParse, processBlock, executeQuery, descend);
    instrumentAll(Handler::LogEntry, reportProgress);
    instrumentAll(Handler::SleepExit, throttle);

    runThreads(3, "work-calls", [] { executeQuery(20); });
    runThreads(1, "work-deep", [] { descend(55); });
    runThreads(3, "work-samples", [] { runPipeline(); });
    printRecords();
}
