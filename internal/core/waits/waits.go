// Package waits tells from a Real sample's stack what its thread was waiting for.
// All that it knows of ClickHouse is in the table of rules.go.
package waits

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/frames"
)

// A Class is a kind of wait.
type Class string

// The classes. A stack without names near its leaf is Unknown.
const (
	Running Class = "running"
	Idle    Class = "idle"
	Lock    Class = "lock"
	Disk    Class = "disk"
	Network Class = "network"
	Sleep   Class = "sleep"
	Unknown Class = "unknown"
)

// A Wait is what a stack was doing.
type Wait struct {
	Class Class
	// Caller is the nearest function of ClickHouse's own, or nil.
	Caller *frames.Function
}

// maxUnnamed is how many unnamed frames may lie between the leaf and a caller
// that decides the class: libc's internals, and a lambda or two.
const maxUnnamed = 4

// A Classifier remembers which rules each function fits. The zero value is ready.
type Classifier struct{ fits map[*frames.Function]fit }

// A fit has a bit for each rule whose pattern matches a function.
type fit struct {
	plumbing                  bool
	blockedIn, caller, nearby uint64
}

var spelling = strings.NewReplacer("std::__1::", "std::", "(anonymous namespace)::", "")

func fitOf(name string) fit {
	name = spelling.Replace(name)
	f := fit{plumbing: !strings.Contains(name, "::") || plumbing.MatchString(name)}
	for i, r := range rules {
		if f.plumbing && r.blockedIn.MatchString(name) {
			f.blockedIn |= 1 << i
		}
		if r.caller == nil || r.caller.MatchString(name) {
			f.caller |= 1 << i
		}
		if r.nearby == nil || r.nearby.MatchString(name) {
			f.nearby |= 1 << i
		}
	}
	return f
}

func (c *Classifier) fit(f *frames.Function) fit {
	known, ok := c.fits[f]
	if !ok {
		if c.fits == nil {
			c.fits = map[*frames.Function]fit{}
		}
		known = fitOf(f.Short)
		c.fits[f] = known
	}
	return known
}

var (
	rootless = fitOf("")
	// stranger is a caller that no rule names.
	stranger = fitOf("?::?")
)

// Classify judges a stack, given leaf first.
func (c *Classifier) Classify(stack []*frames.Location) Wait {
	var wait Wait
	var blockedIn, nearby uint64
	caller, unnamed := rootless, 0
scan:
	for _, l := range stack {
		for _, line := range l.Lines {
			if line.Function.Symbol == "" {
				unnamed++
				continue
			}
			f := c.fit(line.Function)
			blockedIn, nearby = blockedIn|f.blockedIn, nearby|f.nearby
			if !f.plumbing {
				wait.Caller, caller = line.Function, f
				break scan
			}
		}
	}
	if unnamed > maxUnnamed {
		caller = stranger
	}
	switch fitting := blockedIn & nearby & caller.caller; {
	case fitting != 0:
		wait.Class = rules[bits.TrailingZeros64(fitting)].class
	case !slices.ContainsFunc(stack[:min(len(stack), maxUnnamed+1)], (*frames.Location).Named):
		wait.Class = Unknown
	default:
		wait.Class = Running
	}
	return wait
}
