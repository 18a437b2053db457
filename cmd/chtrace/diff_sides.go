package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/diff"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/profile"
)

// diffFlags are all that diff needs to get its two profiles.
type diffFlags struct {
	profileFlags
	sides   [2]diff.Operand
	periods [2]time.Duration
	common  chtrace.Selection
}

func (f *diffFlags) parse(args []string, now time.Time) (err error) {
	for i := range f.sides {
		if f.sides[i], err = diff.ParseOperand(args[i], now); err != nil {
			return usageError{err}
		}
	}
	files := f.sideFiles()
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

func (f *diffFlags) sideFiles() []string {
	return slices.DeleteFunc([]string{f.sides[0].File, f.sides[1].File}, func(path string) bool { return path == "" })
}

// sourceOf returns the flags that open a side: its own file, or else --input or the server.
func (f *diffFlags) sourceOf(side diff.Operand) *sourceFlags {
	from := f.sourceFlags
	if side.File != "" {
		from.inputs, from.server.set, from.names.inlines = []string{side.File}, &pflag.FlagSet{}, false
	} else if len(f.inputs) == 0 && len(f.sideFiles()) > 0 {
		from.inputFormat = "" // it is for the other side
	}
	return &from
}

// readSides builds both profiles, over one connection. The filters may leave one of them empty.
func (f *diffFlags) readSides(cmd *cobra.Command) (profiles [2]*profile.Profile, err error) {
	var src *source
	for i, side := range f.sides {
		label := [2]string{"the base", "the new side"}[i]
		fail := func(err error) error {
			if side.ID == side.Text && (src == nil || notice.IsEmpty(err) != nil) {
				return fmt.Errorf("%s, %s (no file has this name, so it was taken for a query id): %w", label, side.Text, err)
			}
			return fmt.Errorf("%s, %s: %w", label, side.Text, err)
		}
		from := f.sourceOf(side)
		if i == 0 || len(f.sideFiles()) > 0 {
			if src, err = from.open(cmd); err != nil {
				return profiles, fail(err)
			}
			defer src.close()
		}
		o := f.options
		o.Period = cmp.Or(f.periods[i], o.Period)
		o.Local, o.Once = len(from.inputs) > 0, slices.ContainsFunc(from.inputs, isPipe)
		profiles[i], err = profile.Read(cmd.Context(), src, side.Narrow(f.common), o)
		emptied := errors.Is(err, profile.ErrAllFiltered) && !o.Once && (i == 0 || len(profiles[0].Samples) > 0)
		if emptied {
			// The error comes without the side's notices, which may explain what vanished.
			o.Filter = profile.Filter{}
			profiles[i], err = profile.Read(cmd.Context(), src, side.Narrow(f.common), o)
		}
		if err != nil {
			return profiles, fail(explainEmpty(cmd, err))
		}
		say(cmd, "Read %s from %s: %s.", label, src.name, profiles[i].Summary())
		if emptied {
			profiles[i].Samples = nil
			profiles[i].Notices = append(profiles[i].Notices, notice.Assumed("filtered", "The filters left out every sample."))
		}
	}
	return profiles, nil
}
