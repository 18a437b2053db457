// Package offline names the frames of a trace from a ClickHouse binary or debug file, without a server.
package offline

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/intern"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/symbolize"
)

// A Resolver is a [chtrace.Resolver] over ELF files. Its names replace those of the rows.
type Resolver struct {
	// Binaries are the paths of executables or debug files.
	Binaries []string
	// BuildID is that of rows which have none.
	BuildID string
	// LoadAddress is where the executable was loaded, for rows that hold raw addresses.
	LoadAddress *uint64
}

// Resolve implements [chtrace.Resolver]. It refuses files of another build than the rows'.
func (r Resolver) Resolve(_ context.Context, t *chtrace.Trace) error {
	files := make([]*symbolize.File, len(r.Binaries))
	for i, path := range r.Binaries {
		var err error
		if files[i], err = symbolize.Open(path); err != nil {
			return err
		}
	}
	unchecked := false
	for _, run := range t.Runs {
		id := cmp.Or(run.BuildID, strings.ToLower(r.BuildID))
		unchecked = unchecked || id == ""
		chosen := 0
		for i, f := range files {
			if f.BuildID() == id {
				chosen = i
			}
		}
		if id != "" && files[chosen].BuildID() != id {
			return fmt.Errorf("%s has build id %s, but the rows of %s are from build %s. Pass that build's binary or debug file",
				r.Binaries[chosen], files[chosen].BuildID(), run.Replica.Name, id)
		}
		run.BuildID = files[chosen].BuildID()
		for _, f := range run.Frames {
			r.name(f, files[chosen], r.Binaries[chosen])
		}
	}
	if unchecked {
		t.Notices = append(t.Notices, notice.Assumed("build-unchecked", "The rows have no build id, so nothing shows that the binary is the one that wrote them."))
	}
	return nil
}

func (r Resolver) name(f *chtrace.Frame, file *symbolize.File, path string) {
	address := intern.Instruction(f)
	if r.LoadAddress != nil && address >= *r.LoadAddress {
		address -= *r.LoadAddress
	}
	for _, found := range file.Lookup(address) {
		line := chtrace.Line{Function: found.Function}
		if len(f.Lines) > 0 {
			line.File, line.Line = f.Lines[0].File, f.Lines[0].Line
		}
		f.Lines, f.Object = []chtrace.Line{line}, path
	}
}
