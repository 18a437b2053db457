// Package offline names the frames of a trace from ClickHouse's binaries and debug files, without a server.
package offline

import (
	"context"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/symbols/naming"
)

// A Resolver is a [chtrace.Resolver] over ELF files. Each run of the server
// takes the file of its own build, at a load address inferred from its stacks.
//
// Files are also found by build id: beside Binaries, under /usr/lib/debug, in
// the user's cache, and at the servers in DEBUGINFOD_URLS. Those name only
// frames that have no name. The zero value does just that, and fails only
// when its context ends.
type Resolver struct {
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

// Resolve implements [chtrace.Resolver]. It fails if Binaries fit none of the
// runs, or if a run fits in several ways. Other runs that they do not fit keep
// their names, with a notice.
func (r Resolver) Resolve(ctx context.Context, t *chtrace.Trace) error {
	resolver := naming.New(env.Process(), naming.Options(r))
	defer resolver.Close()
	err := resolver.Resolve(ctx, t)
	option.GoAPI.Trace(t)
	return option.GoAPI.Error(err)
}
