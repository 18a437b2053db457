package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chtrace/chtrace/internal/conn"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/record"
)

// instrument adds the XRay points, if any are asked for. Even after an error, the caller must call removePoints.
func (f *recordFlags) instrument(cmd *cobra.Command, node *conn.Pinned) (*record.Points, error) {
	if len(f.functions) == 0 {
		return nil, nil
	}
	points, err := record.OpenPoints(cmd.Context(), node)
	if err != nil {
		return nil, err
	}
	matches, err := record.FindMatches(cmd.Context(), node, f.functions, f.maxFunctions)
	if err != nil {
		return nil, err
	}
	for _, m := range matches {
		say(cmd, "%q matches %s:", m.Name, notice.Count(len(m.Symbols), "function"))
		for _, s := range m.Symbols {
			say(cmd, "  %s", s.Name)
		}
	}
	err = points.Add(cmd.Context(), matches)
	for _, name := range points.Shared {
		say(cmd, "%s already has a PROFILE point, which is used and left in place.", name)
	}
	if ids := points.IDs(); len(ids) > 0 {
		say(cmd, "Added %s on %s, with the ids %v. Points are server-wide: until they are removed, they slow down and log every query on that node. Other replicas have none.",
			notice.Count(len(ids), "XRay point"), points.Node, ids)
	}
	return points, err
}

// removePoints prints what is left to do by hand, since an interrupted command's error is not shown.
func removePoints(cmd *cobra.Command, points *record.Points) error {
	if points == nil {
		return nil
	}
	added := len(points.IDs())
	err := points.Remove(cmd.Context())
	if err == nil {
		if added > 0 {
			say(cmd, "Removed %s from %s.", notice.Count(added, "XRay point"), points.Node)
		}
		return nil
	}
	say(cmd, "Could not remove the XRay points (%s). Unless it has restarted, run this on %s:", conn.Reason(err), points.Node)
	for _, statement := range points.Removals() {
		say(cmd, "  %s;", statement)
	}
	return fmt.Errorf("XRay points may be left on %s: see above for how to remove them", points.Node)
}
