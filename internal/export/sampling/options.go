// Package sampling chooses which traces to keep within a budget, from a finite
// selection or from a stream. Whichever the sampler, traces that brought their
// caller's context come first and may exceed the budget, and errors come next.
package sampling

import (
	"time"

	"github.com/chtrace/chtrace/internal/core/request"
	"github.com/chtrace/chtrace/internal/export/pattern"
	"github.com/chtrace/chtrace/internal/export/radar"
)

// A Sampler decides how the budget is spent after errors.
type Sampler uint8

// The samplers.
const (
	Novelty Sampler = iota // unseen patterns, then rarer ones
	Radar                  // what learned rules match
	Uniform                // by lot
)

// DefaultBucket is the width of a latency bucket that the evaluation used.
const DefaultBucket = 200 * time.Millisecond

// Options say what to keep. The zero value keeps everything.
type Options struct {
	Budget  Budget
	Sampler Sampler
	// Bucket is the step to which fingerprints round latencies; 0 leaves latencies out.
	Bucket time.Duration
	Seed   uint64

	// Radar holds RADAR's constants, or is zero for the defaults. Its budget and seed are ignored.
	Radar radar.Options
	// Rules is RADAR's catalogue. Without one it is derived from the traffic.
	Rules []radar.Rule
}

// Limited reports whether anything may be dropped.
func (o Options) Limited() bool { return o.Budget.Share > 0 || o.Budget.PerMinute > 0 }

// An Item is what a sampler knows of a request.
type Item = pattern.Item

// ItemOf describes a request for [Select] and [Stream.Keep].
func ItemOf(r *request.Request, o Options) Item { return pattern.Of(r, o.Bucket) }
