// Package pattern reduces a request to the few facts that a sampler needs,
// among them a fingerprint that is equal for requests which look alike.
package pattern

import (
	"encoding/binary"
	"slices"
	"time"
	"unique"

	"github.com/chtrace/chtrace/internal/core/request"
)

// An Item stands for a request, and keeps none of its spans alive. State files hold its JSON form.
type Item struct {
	TraceID     [16]byte `json:"trace_id"`
	Fingerprint uint64   `json:"fingerprint"`
	Spans       int      `json:"spans"`
	// Start is the earliest start of any span, in the request's nanoseconds.
	Start int64 `json:"start"`
	// Duration runs from Start to the latest end, as the Collector measures it.
	Duration   time.Duration `json:"duration"`
	Failed     bool          `json:"failed,omitempty"`
	Propagated bool          `json:"propagated,omitempty"`
	// Services and Operations (span names) are distinct, sorted and interned.
	Services   []string `json:"services,omitempty"`
	Operations []string `json:"operations,omitempty"`
}

// Of describes a request. Latencies count to the nearest bucket, or not at all if that is 0.
func Of(r *request.Request, bucket time.Duration) Item {
	start, end := r.Times()
	it := Item{
		TraceID: r.TraceID, Fingerprint: fingerprint(r, bucket),
		Start: start, Duration: time.Duration(end - start), Propagated: r.Propagated,
	}
	for s := range r.Spans() {
		it.Spans++
		it.Failed = it.Failed || s.Failed
		it.Operations = with(it.Operations, s.Name)
		if s.Place != nil {
			it.Services = with(it.Services, s.Service)
		}
	}
	return it
}

func with(sorted []string, name string) []string {
	if at, found := slices.BinarySearch(sorted, name); !found {
		return slices.Insert(sorted, at, unique.Make(name).Value())
	}
	return sorted
}

// Traces joins the items that share a trace id, in order of first appearance.
// The trace of items[i] is traces[index[i]].
func Traces(items []Item) (traces []Item, index []int) {
	index = make([]int, len(items))
	known := make(map[[16]byte]int, len(items))
	for i, it := range items {
		at, found := known[it.TraceID]
		if found {
			traces[at].join(it)
		} else {
			at, traces = len(traces), append(traces, it)
			known[it.TraceID] = at
		}
		index[i] = at
	}
	return traces, index
}

func (it *Item) join(other Item) {
	end := max(it.Start+int64(it.Duration), other.Start+int64(other.Duration))
	it.Start = min(it.Start, other.Start)
	it.Duration = time.Duration(end - it.Start)
	it.Fingerprint += other.Fingerprint // a sum does not depend on the order
	it.Spans += other.Spans
	it.Failed = it.Failed || other.Failed
	it.Propagated = it.Propagated || other.Propagated
	it.Services = union(it.Services, other.Services)
	it.Operations = union(it.Operations, other.Operations)
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// Lot returns a number in [0, 1) that is uniform over traces, and fixed by the seed and the trace id.
func (it Item) Lot(seed uint64) float64 {
	return float64(sum(append(binary.LittleEndian.AppendUint64(nil, seed), it.TraceID[:]...))>>11) / (1 << 53)
}
