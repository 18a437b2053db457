// Package naming names the frames of a trace from binaries and debug files.
//
// For each run of the server, it picks the build that wrote the rows, finds where that was
// loaded, and looks the addresses up.
package naming

import (
	"context"
	"errors"
	"os"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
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
//
// It keeps its files open, with what it has read from them, and keeps nothing of a trace. Each trace
// therefore gets the names and notices that a new Resolver would give it, except that an open file
// still serves once it has been deleted or renamed.
//
// It is safe for concurrent use. Calls take turns, since a look-up uses every processor.
type Resolver struct {
	options Options

	turn   chan struct{} // holds a value while a call uses the fields below
	finder *debugfile.Finder
	images imageCache
	closed bool
}

var errClosed = errors.New("the debug files have been closed")

// New returns a resolver that finds its cache and its debuginfod servers in the environment.
func New(environment env.Env, options Options) *Resolver {
	return &Resolver{
		options: options,
		turn:    make(chan struct{}, 1),
		finder:  &debugfile.Finder{Env: environment, Paths: options.Binaries, NoCache: options.NoCache},
		images:  imageCache{},
	}
}

// Resolve implements [chtrace.Resolver]. It fails if Binaries fit none of the
// runs, or if a run fits in several ways. Other runs that they do not fit keep
// their names, with a notice.
func (r *Resolver) Resolve(ctx context.Context, t *chtrace.Trace) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if r.closed {
		return errClosed
	}
	defer r.finder.Reset()

	s := &resolution{
		Options:     r.options,
		trace:       t,
		finder:      r.finder,
		images:      r.images,
		locators:    map[*debugfile.Build]*loadaddr.Locator{},
		provenBases: map[*debugfile.Build][]uint64{},
	}
	err := s.resolve(ctx)
	for _, n := range r.finder.Notices() {
		s.notify(n)
	}
	// Without Binaries, the user asked for no file, so a bad one is no reason to fail.
	if err != nil && len(r.options.Binaries) == 0 && ctx.Err() == nil {
		s.notify(notice.New(notice.RunUnnamed, "A debug file found by build id could not be used: %v.", err))
		return nil
	}
	return err
}

// Close closes the debug files, once a call in progress has returned. Later calls of Resolve fail.
func (r *Resolver) Close() {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.finder.Close()
	r.images = nil
	r.closed = true
}

// An imageCache holds the images that have been read, by the paths of the executable and the debug file.
type imageCache map[[2]string]cachedImage

type cachedImage struct {
	code, debug *os.File // what it was read from
	image       *loadaddr.Image
}

// of returns the image of a build. It reads a new one if a file has been replaced.
func (c imageCache) of(b *debugfile.Build) (*loadaddr.Image, error) {
	code, debug, err := b.Files()
	if err != nil {
		return nil, err
	}
	paths := [2]string{code.Name(), debug.Name()}
	if cached := c[paths]; cached.code == code && cached.debug == debug {
		return cached.image, nil
	}
	image, err := loadaddr.NewImage(code, debug)
	if err != nil {
		return nil, err
	}
	c[paths] = cachedImage{code: code, debug: debug, image: image}
	return image, nil
}
