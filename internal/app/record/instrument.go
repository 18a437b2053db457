package record

import (
	"context"
	"fmt"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/source/server"
)

// instrument adds the XRay points, if any are asked for, and gives the watch its notices.
// Even after an error, the caller must call removePoints.
func (j *Job) instrument(ctx context.Context, node *conn.Pinned, watch *server.Watch) (*pointSet, error) {
	if len(j.Functions) == 0 {
		return nil, nil
	}
	points, err := openPoints(ctx, node)
	if err != nil {
		return nil, err
	}
	matches, err := findMatches(ctx, node, j.Functions, j.MaxFunctions)
	if err != nil {
		return nil, err
	}
	for _, m := range matches {
		j.Tell("%q matches %s:", m.name, human.Count(len(m.symbols), "function"))
		for _, s := range m.symbols {
			j.Tell("  %s", s.name)
		}
	}
	watch.Notices = append(watch.Notices, ambiguousNames(matches)...)
	err = points.addAll(ctx, matches)
	for _, name := range points.shared {
		j.Tell("%s already has a PROFILE point, which is used and left in place.", name)
	}
	if ids := points.ids(); len(ids) > 0 {
		j.Tell("Added %s on %s, with the ids %v. Points are server-wide: until they are removed, "+
			"they slow down and log every query on that node. Other replicas have none.",
			human.Count(len(ids), "XRay point"), points.node, ids)
	}
	return points, err
}

// removePoints tells what is left to do by hand, since an interrupted command's error is not shown.
func (j *Job) removePoints(ctx context.Context, points *pointSet) error {
	if points == nil {
		return nil
	}
	added := len(points.ids())
	err := points.remove(ctx)
	if err == nil {
		if added > 0 {
			j.Tell("Removed %s from %s.", human.Count(added, "XRay point"), points.node)
		}
		return nil
	}
	j.Tell("Could not remove the XRay points (%s). Unless it has restarted, run this on %s:", conn.Reason(err), points.node)
	for _, statement := range points.removals() {
		j.Tell("  %s;", statement)
	}
	return fmt.Errorf("XRay points may be left on %s: see above for how to remove them", points.node)
}
