package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/analysis/diff"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/app/inspect"
	"github.com/chtrace/chtrace/internal/source/files"
)

// checkSides refuses the flags that contradict the sides.
func (f *diffFlags) checkSides(sides diff.Sides) error {
	// A side that is not a file reads all of --input.
	sideFiles := sides.Files()
	reads := slices.Concat(sideFiles, slices.Repeat(f.in.inputs, 2-len(sideFiles)))
	for i, name := range reads {
		if files.IsPipe(f.in.env.Path(name)) && slices.Contains(reads[:i], name) {
			return usagef("%s can be read only once, and both sides need it. Save it to a file first", name)
		}
	}
	if f.in.asked.Last {
		return usagef("--last would select one query for both sides. Give its id, which chtrace queries lists")
	}
	if len(sideFiles) < 2 {
		return nil
	}
	switch serverFlag := firstChanged(f.in.server.set); {
	case len(f.in.inputs) > 0:
		return usagef("both sides are files, so --input would not be read. Leave it out")
	case serverFlag != "":
		return usagef("both sides are files, so --%s would not be used. "+
			"Leave it out, or put id: before a query id", serverFlag)
	case f.in.names.inlines:
		return errInlinesWithoutServer
	}
	return nil
}

// compare reads both sides and compares them. If neither is a file, one Inspector reads both.
func (f *diffFlags) compare(cmd *cobra.Command, spec inspect.Spec, sides diff.Sides) (*diff.Diff, error) {
	var inspector *inspect.Inspector
	var profiles [2]*profile.Profile
	for i, side := range sides.Operands {
		var err error
		if inspector == nil || len(sides.Files()) > 0 {
			if inspector, err = f.openSide(cmd, sides, side); err != nil {
				return nil, side.NotFound(err)
			}
			defer inspector.Close()
		}
		sideSpec := spec
		sideSpec.Weights.Period = cmp.Or(f.periods[i], spec.Weights.Period)
		profiles[i], err = inspector.DiffSide(cmd.Context(), sideSpec, side)
		if err != nil {
			return nil, err
		}
		say(cmd, "Read %s from %s: %s.", side.Label, inspector.Name(), profiles[i].Summary())
	}
	return inspector.Diff(sides, profiles[0], profiles[1], f.normalize)
}

// openSide opens a side's own file, or else --input or the server.
func (f *diffFlags) openSide(cmd *cobra.Command, sides diff.Sides, side diff.Operand) (*inspect.Inspector, error) {
	switch {
	case side.File != "":
		return f.in.openFiles(cmd, []string{side.File})
	case len(f.in.inputs) == 0 && len(sides.Files()) > 0:
		// The flags of files are for the other side, so they are no mistake here.
		return f.in.connect(cmd)
	}
	return f.in.open(cmd)
}
