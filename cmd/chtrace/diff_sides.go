package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/diff"
	"github.com/chtrace/chtrace/internal/profile"
)

// diffFlags are all that diff needs to get its two profiles.
type diffFlags struct {
	profileFlags
	sides   diff.Sides
	periods [2]time.Duration
	common  chtrace.Selection
}

// parse takes the sides, and refuses the flags that contradict them.
func (f *diffFlags) parse(base, changed string) (err error) {
	if f.sides, err = diff.ParseSides(base, changed, time.Now()); err != nil {
		return usageError{err}
	}
	files := f.sides.Files()
	reads := slices.Concat(files, slices.Repeat(f.inputs, 2-len(files)))
	for i, path := range reads {
		if isPipe(path) && slices.Contains(reads[:i], path) {
			return usagef("%s can be read only once, and both sides need it. Save it to a file first", path)
		}
	}
	switch serverFlag := firstChanged(f.server.set); {
	case f.sel.Last:
		return usagef("--last would select one query for both sides. Give its id, which chtrace queries lists")
	case len(files) == 2 && len(f.inputs) > 0:
		return usagef("both sides are files, so --input would not be read. Leave it out")
	case len(files) == 2 && serverFlag != "":
		return usagef("both sides are files, so --%s would not be used. Leave it out, or put id: before a query id", serverFlag)
	case len(files) == 2 && f.names.inlines:
		return usagef("--inlines asks a server. For a dump, pass the debug file with --binary")
	}
	f.common, err = f.selection(nil)
	return err
}

// flagsOf returns the flags of one side, whose source is its own file, or else --input or the server.
func (f *diffFlags) flagsOf(i int) *profileFlags {
	own := f.profileFlags
	own.options.Period = cmp.Or(f.periods[i], own.options.Period)
	if file := f.sides.Operands[i].File; file != "" {
		own.inputs, own.server.set, own.names.inlines = []string{file}, &pflag.FlagSet{}, false
	} else if len(f.inputs) == 0 && len(f.sides.Files()) > 0 {
		own.inputFormat = "" // it is for the other side
	}
	return &own
}

// readSides builds both profiles, over one connection.
func (f *diffFlags) readSides(cmd *cobra.Command) (profiles [2]*profile.Profile, err error) {
	var src *source
	for i, side := range f.sides.Operands {
		own := f.flagsOf(i)
		options, err := own.weights()
		if err != nil {
			return profiles, err
		}
		if i == 0 || len(f.sides.Files()) > 0 {
			if src, err = own.open(cmd); err != nil {
				return profiles, side.NotFound(err)
			}
			defer src.close()
		}
		if profiles[i], err = side.Read(cmd.Context(), src, f.common, options); err != nil {
			return profiles, explainEmpty(cmd, err)
		}
		say(cmd, "Read %s from %s: %s.", side.Label, src.name, profiles[i].Summary())
	}
	return profiles, nil
}
