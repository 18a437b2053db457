package frames

import (
	"strings"

	"github.com/chtrace/chtrace/chtrace"
)

// A trailing * in these short names stands for any text.
var (
	unwinder      = []string{"StackTrace::StackTrace", "StackTrace::tryCapture"}
	signalHandler = []string{"DB::(anonymous namespace)::writeTraceInfo", "DB::QueryProfilerReal::signalHandler", "DB::QueryProfilerCPU::signalHandler"}
	trampoline    = []string{"__restore_rt", "__kernel_rt_sigreturn", "_sigtramp"}
	memoryTracker = []string{"MemoryTracker::alloc*", "MemoryTracker::free", "MemoryTracker::updatePeak", "CurrentMemoryTracker::*",
		"incrementAllocationWithoutCheck", "(anonymous namespace)::incrementAllocationWithoutCheck", "MemoryTracker::incrementAllocationWithoutCheck"}
	allocationSampler = []string{"AllocationTrace::on*"}
	jemallocProfiler  = []string{"DB::Jemalloc::(anonymous namespace)::jemalloc*", "DB::Jemalloc::jemalloc*", "jemallocAllocationTracker", "jemallocDeallocationTracker", "prof_*", "imalloc*", "je_*"}
	eventCounter      = []string{"ProfileEvents::Counters::increment*", "ProfileEvents::increment*"}
	xrayHandler       = []string{"DB::InstrumentationManager::*", "__xray_Function*"}
)

// profilerFunctions lists, by type, the functions that record a row.
var profilerFunctions = map[chtrace.Type][][]string{
	chtrace.Real:                        {signalHandler, trampoline},
	chtrace.CPU:                         {signalHandler, trampoline},
	chtrace.Memory:                      {memoryTracker},
	chtrace.MemoryPeak:                  {memoryTracker},
	chtrace.MemoryAllocatedWithoutCheck: {memoryTracker},
	chtrace.MemoryLargeAllocation:       {memoryTracker},
	chtrace.MemorySample:                {allocationSampler, memoryTracker},
	chtrace.JemallocSample:              {jemallocProfiler},
	chtrace.ProfileEvent:                {eventCounter},
	chtrace.Instrumentation:             {xrayHandler},
}

// profilerPrefix returns how many frames at the leaf end are the profiler's
// own, and how many inlined lines of the next frame. It leaves at least one line.
func profilerPrefix(t chtrace.Type, stack []*Location) (frames, lines int) {
	sampled := t == chtrace.Real || t == chtrace.CPU
	if sampled && !inSignalHandler(stack) {
		// The leaf is the interrupted code, even if that was itself unwinding.
		return 0, 0
	}
	for frames < len(stack)-1 && isProfiler(t, stack[frames].Outermost()) {
		frames++
	}
	// The trampoline that called the signal handler often has no name, or that of its neighbour in libc.
	if sampled && frames > 0 && frames < len(stack)-1 && isSignalEntry(stack[frames-1].Outermost()) {
		frames++
	}
	// Library code may be inlined into an inlined profiler function, so the outermost match counts.
	next := stack[frames].Lines
	for i := range len(next) - 1 {
		if isProfiler(t, next[i].Function) {
			lines = i + 1
		}
	}
	return frames, lines
}

func inSignalHandler(stack []*Location) bool {
	for _, l := range stack {
		if name := l.Outermost().Short; !matches(unwinder, name) {
			return matches(signalHandler, name)
		}
	}
	return false
}

func isSignalEntry(f *Function) bool { return strings.HasSuffix(f.Short, "::signalHandler") }

func isProfiler(t chtrace.Type, f *Function) bool {
	for _, names := range profilerFunctions[t] {
		if matches(names, f.Short) {
			return true
		}
	}
	return matches(unwinder, f.Short)
}

func matches(patterns []string, name string) bool {
	for _, p := range patterns {
		if prefix, open := strings.CutSuffix(p, "*"); name == p || open && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}
