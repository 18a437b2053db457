package server

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// addressesPerQuery keeps a list of addresses within conn.MaxParam.
const addressesPerQuery = conn.MaxParam / 21

// Resolve implements [chtrace.Resolver] with the server's introspection
// functions. It names the frames that have no name or, with Options.Inlines,
// no inlined frames; and only where the running process can know them.
func (c *Client) Resolve(ctx context.Context, t *chtrace.Trace) error {
	if !slices.ContainsFunc(t.Runs, func(run *chtrace.Run) bool { return slices.ContainsFunc(run.Frames, c.needsName) }) {
		return nil
	}
	err := c.introspect(ctx, t)
	if conn.HasCode(err, conn.AccessDenied, conn.ReadOnly) {
		t.Notices = append(t.Notices, notice.New(notice.NoIntrospection, "The server could not be asked for names. That needs "+
			"allow_introspection_functions = 1 in the user's profile, and: GRANT INTROSPECTION ON *.* TO %s.", c.grantee()))
	} else if conn.Refused(err) {
		t.Notices = append(t.Notices, notice.New(notice.NoIntrospection, "The server could not be asked for names (%s).", conn.Reason(err)))
	} else if err != nil {
		return err
	}
	for _, n := range c.replicas.takeSilent() {
		if !slices.Contains(t.Notices, n) {
			t.Notices = append(t.Notices, n)
		}
	}
	return nil
}

// needsName leaves out frames for which the server stored an object but no name: it would say the same again.
func (c *Client) needsName(f *chtrace.Frame) bool {
	return f.Address != 0 && (len(f.Lines) == 0 && f.Object == "" || c.options.Inlines && len(f.Lines) < 2)
}

func (c *Client) introspect(ctx context.Context, t *chtrace.Trace) error {
	running := map[uint64]string{}
	var hash uint64
	var buildID string
	err := c.holders.query(ctx, conn.Render("build_ids", nil, nil), []any{&hash, &buildID}, func() error {
		running[hash] = strings.ToLower(buildID)
		return nil
	})
	if err != nil {
		return err
	}
	for _, run := range t.Runs {
		n := c.nodeOf[run.Replica]
		if n == nil || !slices.ContainsFunc(run.Frames, c.needsName) {
			continue
		}
		// uptime() is rounded, and starts a moment after the process.
		sameProcess := run.End.Unix() >= n.started-2 && (c.options.Table == "" || strings.HasPrefix(run.Replica.Name+":", n.host+":"))
		sameBuild := run.BuildID == running[n.hash] || run.BuildID == "" && run.Revision == n.revision && sameProcess
		if !sameBuild {
			stale := notice.New(notice.OtherBuild, "Some rows of %s may not be from the build that runs there now, so the server was not asked to name them. "+
				"Pass that build's debug file with "+option.Binary+".", run.Replica.Name)
			if !slices.Contains(t.Notices, stale) {
				t.Notices = append(t.Notices, stale)
			}
			continue
		}
		frames := map[uint64][]*chtrace.Frame{}
		for _, f := range run.Frames {
			if c.needsName(f) && (sameProcess || !intern.Movable(f.Address)) {
				frames[intern.Instruction(f)] = append(frames[intern.Instruction(f)], f)
			}
		}
		if err := c.nameFrames(ctx, n, frames); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) nameFrames(ctx context.Context, n *node, frames map[uint64][]*chtrace.Frame) error {
	var address uint64
	var symbol string
	var places []string
	for chunk := range slices.Chunk(slices.Sorted(maps.Keys(frames)), addressesPerQuery) {
		s := conn.Render("introspect", map[string]any{"Inlines": c.options.Inlines}, conn.Params{"addresses": chunk, "node": n.hash})
		if !c.session.introspection {
			s.Settings = map[string]any{"allow_introspection_functions": 1}
		}
		err := c.holders.query(ctx, s, []any{&address, &symbol, &places}, func() error {
			for _, f := range frames[address] {
				nameFrame(f, symbol, places)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

var inlinedPlace = regexp.MustCompile(`(?s)^(.*?):(\d+)(?::(.*))?$`)

// nameFrame applies an answer of addressToLineWithInlines: the place in the
// outer function, then file:line:function for the inlined ones, innermost first.
func nameFrame(f *chtrace.Frame, symbol string, places []string) {
	if len(f.Lines) > 0 && len(places) < 2 {
		return
	}
	if len(places) == 0 {
		places = []string{""}
	}
	intern.Name(f, symbol, places[0])
	var inlined []chtrace.Line
	for _, place := range places[1:] {
		if m := inlinedPlace.FindStringSubmatch(place); m != nil && m[3] != "" {
			line, _ := strconv.Atoi(m[2])
			inlined = append(inlined, chtrace.Line{Function: m[3], File: m[1], Line: line})
		}
	}
	f.Lines = append(inlined, f.Lines...)
}
