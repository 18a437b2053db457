// A small stand-in for the parts of ClickHouse that write system.trace_log.
#pragma once
#include <cstddef>
#include <cstdint>

/// Names the calling thread and the query it works for.
void attachThread(const char * thread_name, const char * query_id);

/// Samples the calling thread's CPU and wall time every 10 ms while it lives.
class Sampling
{
public:
    Sampling();
    ~Sampling();

private:
    void * timers[2];
};

/// Records a call for calls.tsv. It shares no state with the XRay handler, so it can judge the rows.
class Call
{
public:
    Call();
    ~Call();

private:
    int index;
};

enum class Handler { Profile, LogEntry, SleepExit };

/// Does what SYSTEM INSTRUMENT ADD does.
void instrument(void * function, Handler handler);

template <bool clear_memory, bool populate>
struct Allocator
{
    static void * alloc(size_t size, size_t alignment);
    static void free(void * buf, size_t size);
};

namespace ProfileEvents
{
void increment(const char * event, int64_t amount);
}

/// Prints all rows and calls, with bare addresses, for tables.py.
void printRecords();
