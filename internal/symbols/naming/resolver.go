// Package naming names the frames of a trace from binaries and debug files.
package naming

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/symbols/debugfile"
	"github.com/chtrace/chtrace/internal/symbols/loadaddr"
)

// Options say which files name the frames.
type Options struct {
	// Binaries are executables, debug files, directories or debug packages.
	// Their names replace those of the rows.
	Binaries []string
	// BuildID is that of rows which have none.
	BuildID string
	// LoadAddress is where the executable was loaded, for rows that hold raw
	// addresses. It is used even against the evidence, with a notice.
	LoadAddress *uint64
	// Force uses Binaries for rows of another build id.
	Force bool
	// NoCache neither reads nor writes the user's cache.
	NoCache bool
}

// A Resolver is a [chtrace.Resolver] over ELF files. The caller must close it.
type Resolver struct {
	env     env.Env
	options Options
}

// New returns a resolver that finds its cache and its debuginfod servers in the environment.
func New(environment env.Env, options Options) *Resolver {
	return &Resolver{env: environment, options: options}
}

// Close closes the debug files.
func (r *Resolver) Close() {}

// A resolution is the state of one call of Resolve.
type resolution struct {
	Options
	trace  *chtrace.Trace
	finder *debugfile.Finder
	given  []*debugfile.Build
	images map[*debugfile.Build]*loadaddr.Image
	// proven holds the load addresses that a run with few rows may borrow.
	proven map[*debugfile.Build][]uint64
}

// A job is a run, and what has been found out about it.
type job struct {
	run    *chtrace.Run
	stacks []*chtrace.Stack
	id     string
	// candidates are the builds that may be the run's. Only given ones replace names.
	candidates []*debugfile.Build
	given      bool

	build      *debugfile.Build
	image      *loadaddr.Image
	placements []loadaddr.Placement
	refusal    error
}

// Resolve implements [chtrace.Resolver]. It fails if Binaries fit none of the
// runs, or if a run fits in several ways. Other runs that they do not fit keep
// their names, with a notice.
func (r *Resolver) Resolve(ctx context.Context, t *chtrace.Trace) error {
	s := &resolution{Options: r.options, trace: t, finder: &debugfile.Finder{Env: r.env, Paths: r.options.Binaries, NoCache: r.options.NoCache},
		images: map[*debugfile.Build]*loadaddr.Image{}, proven: map[*debugfile.Build][]uint64{}}
	defer s.close()
	err := s.resolve(ctx)
	for _, n := range s.finder.Notices() {
		s.notify(n)
	}
	if err != nil && len(r.options.Binaries) == 0 && ctx.Err() == nil {
		s.notify(notice.New(notice.RunUnnamed, "A debug file found by build id could not be used: %v.", err))
		return nil
	}
	return err
}

func (s *resolution) close() {
	for _, image := range s.images {
		image.Close()
	}
	s.finder.Close()
}

func (s *resolution) notify(n chtrace.Notice) {
	if !slices.Contains(s.trace.Notices, n) {
		s.trace.Notices = append(s.trace.Notices, n)
	}
}

func (s *resolution) resolve(ctx context.Context) (err error) {
	if s.given, err = s.finder.Given(ctx); err != nil {
		return err
	}
	jobs := s.jobs()
	for _, j := range jobs {
		if err := s.findCandidates(ctx, j); err != nil {
			return err
		}
		if err := s.place(ctx, j); err != nil {
			return err
		}
	}
	// Earlier runs have yet to try what later ones proved.
	for _, j := range jobs {
		if j.build == nil && slices.ContainsFunc(j.candidates, func(b *debugfile.Build) bool { return s.proven[b] != nil }) {
			if err := s.place(ctx, j); err != nil {
				return err
			}
		}
	}
	if err := s.verdict(jobs); err != nil {
		return err
	}
	for _, j := range jobs {
		if j.build != nil {
			if err := j.name(ctx); err != nil {
				return err
			}
		}
	}
	s.report(jobs)
	return nil
}

// jobs returns the runs that have addresses to name.
func (s *resolution) jobs() []*job {
	stacks := map[*chtrace.Run][]*chtrace.Stack{}
	for _, stack := range s.trace.Stacks {
		stacks[stack.Run] = append(stacks[stack.Run], stack)
	}
	var jobs []*job
	for _, run := range s.trace.Runs {
		if slices.ContainsFunc(run.Frames, func(f *chtrace.Frame) bool { return f.Address != 0 }) {
			jobs = append(jobs, &job{run: run, stacks: stacks[run]})
		}
	}
	return jobs
}

// lacksNames reports whether more than the libraries' frames seem to be unnamed.
// It spares a run that has its names the search for a file, which can be a large download.
func (j *job) lacksNames() bool {
	return slices.ContainsFunc(j.run.Frames, func(f *chtrace.Frame) bool { return f.Address != 0 && !named(f) && !intern.Movable(f.Address) }) ||
		slices.ContainsFunc(j.stacks, func(s *chtrace.Stack) bool { return len(s.Frames) > 2 && !slices.ContainsFunc(s.Frames, named) })
}

// verdict returns the refusal that ends the whole resolution, if there is one.
func (s *resolution) verdict(jobs []*job) error {
	if len(s.Binaries) == 0 {
		return nil
	}
	used := slices.ContainsFunc(jobs, func(j *job) bool { return j.given && j.build != nil })
	for _, j := range jobs {
		if unplaced, ok := errors.AsType[*loadaddr.Error](j.refusal); ok && j.given && unplaced.Several || errors.Is(j.refusal, errSeveralBuilds) {
			return j.refusal
		}
	}
	if used || len(jobs) == 0 {
		return nil
	}
	// A run that had a file to try says more than one of another build.
	j := jobs[max(0, slices.IndexFunc(jobs, func(j *job) bool { return j.given }))]
	if !j.given {
		return s.mismatch(j)
	}
	return j.refusal
}

// String names the run in a message.
func (j *job) String() string {
	if j.run.Start.IsZero() {
		return j.run.Replica.Name
	}
	return fmt.Sprintf("%s from %s", j.run.Replica.Name, j.run.Start.UTC().Format("2006-01-02 15:04:05 UTC"))
}
