// The functions that end up in stacks bear ClickHouse's names, so that trimming them can be tested.
#include "profiler.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <exception>
#include <execinfo.h>
#include <sched.h>
#include <ucontext.h>
#include <unistd.h>
#include <xray/xray_interface.h>

#define FRAME [[gnu::noinline]]

struct StackTrace
{
    static constexpr int capacity = 45;
    void * frames[capacity];
    int offset = 0;
    int size;

    FRAME StackTrace() { size = backtrace(frames, capacity); }
    explicit StackTrace(std::nullptr_t) : size(0) { }
};

namespace
{
constexpr int max_records = 20000;
constexpr int max_functions = 32;
constexpr int max_recursion = 64;

struct Row
{
    const char * type = "";
    uint64_t time_ns = 0;
    int cpu_id = 0;
    int thread_id = 0;
    const char * thread_name = "";
    const char * query_id = "";
    StackTrace trace{nullptr};
    int64_t size = 0;
    void * ptr = nullptr;
    const char * memory_context = "Unknown";
    const char * event = "";
    int64_t increment = 0;
    int function_id = 0;
    const char * handler = "";
    const char * entry_type = "";
    int64_t duration_ns = -1;
};

struct CallRecord
{
    const char * query_id;
    int thread_id;
    void * address;
    int depth;
    int parent;
    bool thrown;
};

// Fixed arrays, because signal handlers append to them.
Row * const rows = new Row[max_records];
CallRecord calls[max_records];
std::atomic<int> row_count, call_count;

thread_local const char * current_thread_name;
thread_local const char * current_query_id;
thread_local int current_thread_id;
thread_local int current_call = -1;

uint64_t now(clockid_t clock)
{
    timespec ts;
    clock_gettime(clock, &ts);
    return ts.tv_sec * 1000000000ULL + ts.tv_nsec;
}

uint64_t wallMicroseconds() { return now(CLOCK_REALTIME) / 1000 * 1000; }

int reserve(std::atomic<int> & count)
{
    int index = count++;
    if (index >= max_records)
        abort();
    return index;
}

Row & addRow(const char * type, const StackTrace & trace)
{
    return rows[reserve(row_count)]
        = {type, now(CLOCK_REALTIME), sched_getcpu(), current_thread_id, current_thread_name, current_query_id, trace};
}
}

void attachThread(const char * thread_name, const char * query_id)
{
    current_thread_name = thread_name;
    current_query_id = query_id;
    current_thread_id = gettid();
    StackTrace warm_up; // The first backtrace loads libgcc, which a signal handler must not do.
}

Call::Call() : index(reserve(call_count))
{
    int depth = current_call < 0 ? 0 : calls[current_call].depth + 1;
    calls[index] = {current_query_id, current_thread_id, __builtin_return_address(0), depth, current_call, false};
    current_call = index;
}

Call::~Call()
{
    calls[index].thrown = std::uncaught_exceptions() > 0;
    current_call = calls[index].parent;
}

namespace DB
{
class InstrumentationManager
{
public:
    struct InstrumentedPointInfo
    {
        int function_id;
        Handler handler;
    };

    static inline InstrumentedPointInfo points[max_functions];

    FRAME static Row & createTraceLogElement(const InstrumentedPointInfo & point, XRayEntryType type, uint64_t time_ns)
    {
        Row & row = addRow("Instrumentation", StackTrace());
        row.time_ns = time_ns;
        row.thread_name = "";
        row.function_id = point.function_id;
        row.entry_type = type == ENTRY ? "Entry" : "Exit";
        return row;
    }

    FRAME static void profile(XRayEntryType type, const InstrumentedPointInfo & point)
    {
        struct Pending
        {
            int size;
            struct { Row * entry; uint64_t started; } at[max_recursion];
        };
        static thread_local Pending by_function[max_functions];
        Pending & pending = by_function[point.function_id];
        if (type == ENTRY)
        {
            uint64_t started = now(CLOCK_MONOTONIC);
            Row & entry = createTraceLogElement(point, type, wallMicroseconds());
            entry.handler = "profile";
            pending.at[pending.size++] = {&entry, started};
            return;
        }
        auto [entry, started] = pending.at[--pending.size];
        Row & exit = rows[reserve(row_count)] = *entry;
        exit.duration_ns = now(CLOCK_MONOTONIC) - started;
        exit.time_ns = wallMicroseconds();
        exit.entry_type = "Exit";
    }

    FRAME static void log(XRayEntryType type, const InstrumentedPointInfo & point)
    {
        createTraceLogElement(point, type, wallMicroseconds()).handler = "log";
    }

    FRAME static void sleep(XRayEntryType type, const InstrumentedPointInfo & point)
    {
        createTraceLogElement(point, type, wallMicroseconds()).handler = "sleep";
        usleep(200);
    }

    FRAME static void dispatchHandlerImpl(int function_id, XRayEntryType type)
    {
        const auto & point = points[function_id];
        if (point.handler == Handler::Profile)
            profile(type, point);
        else if (point.handler == Handler::LogEntry && type == ENTRY)
            log(type, point);
        else if (point.handler == Handler::SleepExit && type != ENTRY)
            sleep(type, point);
    }

    FRAME static void dispatchHandler(int function_id, XRayEntryType type) { dispatchHandlerImpl(function_id, type); }
};

namespace
{
FRAME void writeTraceInfo(const char * type, int, siginfo_t *, void * context)
{
    static std::atomic<int> samples;
    StackTrace trace;
    auto * pc = reinterpret_cast<void *>(static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_RIP]);
    // The server keeps the handler's frames when it cannot find the interrupted pc. Pretend so now and then.
    if (++samples % 7 != 0)
        trace.offset = std::find(trace.frames, trace.frames + trace.size, pc) - trace.frames;
    if (trace.offset == trace.size)
        trace.offset = 0;
    addRow(type, trace);
}
}

struct QueryProfilerCPU
{
    FRAME static void signalHandler(int sig, siginfo_t * info, void * context) { writeTraceInfo("CPU", sig, info, context); }
};

struct QueryProfilerReal
{
    FRAME static void signalHandler(int sig, siginfo_t * info, void * context) { writeTraceInfo("Real", sig, info, context); }
};
}

void instrument(void * function, Handler handler)
{
    __xray_set_handler(DB::InstrumentationManager::dispatchHandler);
    for (int id = 1; id <= static_cast<int>(__xray_max_function_id()) && id < max_functions; ++id)
    {
        if (__xray_function_address(id) != reinterpret_cast<uintptr_t>(function))
            continue;
        DB::InstrumentationManager::points[id] = {id, handler};
        if (__xray_patch_function(id) == SUCCESS)
            return;
    }
    fprintf(stderr, "cannot patch the function at %p\n", function);
    exit(1);
}

static timer_t startTimer(clockid_t clock, int signal, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&action.sa_mask);
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = signal;
    event._sigev_un._tid = gettid();
    itimerspec period = {{0, 10000000}, {0, 10000000}};
    timer_t timer;
    if (sigaction(signal, &action, nullptr) || timer_create(clock, &event, &timer) || timer_settime(timer, 0, &period, nullptr))
        abort();
    return timer;
}

Sampling::Sampling()
    : timers{
          startTimer(CLOCK_THREAD_CPUTIME_ID, SIGPROF, DB::QueryProfilerCPU::signalHandler),
          startTimer(CLOCK_MONOTONIC, SIGUSR1, DB::QueryProfilerReal::signalHandler)}
{
}

Sampling::~Sampling()
{
    for (timer_t timer : timers)
        timer_delete(timer);
}

struct MemoryTracker
{
    static constexpr int64_t step = 4 << 20;
    const char * context;
    MemoryTracker * parent;
    std::atomic<int64_t> amount;
    std::atomic<int64_t> profiler_limit;

    FRAME void allocImpl(long size)
    {
        int64_t will_be = amount += size;
        if (will_be > profiler_limit)
        {
            profiler_limit = (will_be + step - 1) / step * step;
            Row & charge = addRow("Memory", StackTrace());
            Row & peak = addRow("MemoryPeak", StackTrace());
            charge.size = size;
            peak.size = will_be;
            charge.memory_context = peak.memory_context = context;
        }
        if (parent)
            parent->allocImpl(size);
    }
};

// The server holds memory before the query starts, so the two trackers cross their steps at different moments.
static MemoryTracker global_tracker{"Global", nullptr, 101 << 20, 104 << 20};
static MemoryTracker query_tracker{"Process", &global_tracker, 0, MemoryTracker::step};

struct CurrentMemoryTracker
{
    FRAME static void allocImpl(long size) { query_tracker.allocImpl(size); }
};

struct AllocationTrace
{
    FRAME static void onAllocImpl(void * ptr, size_t size) { fill(addRow("MemorySample", StackTrace()), ptr, size); }
    FRAME static void onFreeImpl(void * ptr, size_t size) { fill(addRow("MemorySample", StackTrace()), ptr, -size); }

    static void fill(Row & row, void * ptr, int64_t size)
    {
        row.ptr = ptr;
        row.size = size;
    }
};

template <bool clear_memory, bool populate>
void * Allocator<clear_memory, populate>::alloc(size_t size, size_t alignment)
{
    CurrentMemoryTracker::allocImpl(size);
    void * buf = aligned_alloc(alignment, size);
    AllocationTrace::onAllocImpl(buf, size);
    return buf;
}

template <bool clear_memory, bool populate>
void Allocator<clear_memory, populate>::free(void * buf, size_t size)
{
    AllocationTrace::onFreeImpl(buf, size);
    for (auto * tracker = &query_tracker; tracker; tracker = tracker->parent)
        tracker->amount -= size;
    ::free(buf);
}

template struct Allocator<false, false>;

namespace ProfileEvents
{
struct Counters
{
    FRAME static void increment(const char * event, int64_t amount)
    {
        Row & row = addRow("ProfileEvent", StackTrace());
        row.event = event;
        row.increment = amount;
    }
};

void increment(const char * event, int64_t amount) { Counters::increment(event, amount); }
}

void printRecords()
{
    for (const Row * r = rows; r < rows + row_count; ++r)
    {
        printf("row\t%s\t%lu\t%d\t%d\t%s\t%s\t%ld\t%lu\t%s\t%s\t%ld\t%d\t%lu\t%s\t%s\t%ld", r->type, r->time_ns, r->cpu_id,
            r->thread_id, r->thread_name, r->query_id, r->size, reinterpret_cast<uintptr_t>(r->ptr), r->memory_context, r->event,
            r->increment, r->function_id, r->function_id ? __xray_function_address(r->function_id) : 0, r->handler, r->entry_type,
            r->duration_ns);
        for (int i = r->trace.offset; i < r->trace.size; ++i)
        {
            // Only the running process can name the frames of its libraries.
            Dl_info info = {};
            dladdr(r->trace.frames[i], &info);
            printf("\t%lu %s", reinterpret_cast<uintptr_t>(r->trace.frames[i]), info.dli_sname ? info.dli_sname : "");
        }
        puts("");
    }
    for (const CallRecord * c = calls; c < calls + call_count; ++c)
        printf("call\t%s\t%d\t%lu\t%d\t%d\t%d\n", c->query_id, c->thread_id, reinterpret_cast<uintptr_t>(c->address), c->depth,
            c->parent, c->thrown);
}
