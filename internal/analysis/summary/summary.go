// Package summary tells where requests spend their time, phase by phase.
//
// Each request is folded into a tree of parts and then dropped. Only one
// duration for each of its phases is kept, which makes the quantiles exact.
package summary

import (
	"cmp"
	"maps"
	"slices"

	"github.com/chtrace/chtrace/internal/core/request"
)

// A Summary gathers requests. The zero value is empty.
type Summary struct {
	groups map[groupKey]*group
	count  int
}

type groupKey struct {
	origin request.Origin
	group  string
	// The times so far of running queries would shorten those of finished ones.
	running bool
}

type group struct {
	groupKey
	title   string
	failed  int
	slowest Slowest
	all     durations
	// trees are kept apart by how the requests were traced.
	trees map[string]*tally
}

// A tally holds one phase's times, over the requests that have it.
type tally struct {
	name                 string
	list                 bool
	elapsed, unexplained durations
	// These are sums over the requests: of the spans, of the time within the
	// request, of the unexplained time within it, and of the first span's delay.
	busy, inside, idleInside, start float64
	overlapping, outside            int
	children                        map[string]*tally
}

// Add counts a request, and does not keep it.
func (s *Summary) Add(r *request.Request) {
	key := groupKey{r.Origin, r.Group, running(r)}
	g := s.groups[key]
	if g == nil {
		if s.groups == nil {
			s.groups = map[groupKey]*group{}
		}
		g = &group{groupKey: key, title: r.Title, trees: map[string]*tally{}}
		if key.running {
			g.title = "still running: " + g.title
		}
		s.groups[key] = g
	}
	s.count++
	if r.Failed() {
		g.failed++
	}
	root := fold(r, false)
	took := length(root.times)
	if len(g.all) == 0 || took > g.slowest.Duration {
		g.slowest = Slowest{Origin: r.Origin, ID: r.ID, File: r.File, Duration: took}
	}
	g.all = append(g.all, took)
	// Roots of different names, such as a request that lacks its outer span, have different trees too.
	kind := cmp.Or(tracing(r), root.name)
	if g.trees[kind] == nil {
		g.trees[kind] = &tally{name: root.name}
	}
	g.trees[kind].add(root, root, root)
}

func (t *tally) add(p, parent, root *part) {
	took, inside := length(p.times), shared(p.times, root.times)
	t.list = p.list
	t.elapsed = append(t.elapsed, took)
	t.busy += float64(p.busy)
	t.inside += float64(inside)
	t.start += float64(p.times[0].start - parent.times[0].start)
	if p.overlaps {
		t.overlapping++
	}
	if shared(p.times, parent.times) < took {
		t.outside++
	}
	if len(p.children) == 0 {
		return
	}
	idle := without(p.times, p.covered)
	t.unexplained = append(t.unexplained, length(idle))
	t.idleInside += float64(shared(idle, root.times))
	if t.children == nil {
		t.children = map[string]*tally{}
	}
	for _, c := range p.children {
		if t.children[c.name] == nil {
			t.children[c.name] = &tally{name: c.name}
		}
		t.children[c.name].add(c, p, root)
	}
}

// A Result is the figures of a summary, and its JSON form. Times are nanoseconds.
type Result struct {
	Unit     string  `json:"unit"`
	Requests int     `json:"requests"`
	Failed   int     `json:"failed"`
	Groups   []Group `json:"groups"`
	LeftOut  int     `json:"groups_left_out"`
}

// A Group is the requests of one kind.
type Group struct {
	Key      string  `json:"group"`
	Title    string  `json:"title"`
	Requests int     `json:"requests"`
	Failed   int     `json:"failed"`
	Total    int64   `json:"total"`
	Slowest  Slowest `json:"slowest"`
	Root     Phase   `json:"root"`
	// Untraced counts the ClickHouse queries that have no spans of their own.
	Untraced int `json:"untraced,omitempty"`
}

// Slowest names the longest request of a group.
type Slowest struct {
	Origin   request.Origin `json:"-"`
	ID       string         `json:"id"`
	File     string         `json:"file,omitempty"`
	Duration int64          `json:"duration"`
	Command  string         `json:"command"`
}

// A Phase is a node of a group's tree.
type Phase struct {
	Name string `json:"name"`
	Figures
	// Busy is the mean of the spans' summed durations. Parallel work raises it above Mean.
	Busy int64 `json:"busy_mean"`
	// Overlapping counts the requests in which it ran beside a sibling, and Outside those in which it ran outside its parent.
	Overlapping int      `json:"overlapping,omitempty"`
	Outside     int      `json:"outside_parent,omitempty"`
	Unexplained *Figures `json:"unexplained,omitempty"`
	Children    []Phase  `json:"children,omitempty"`
}

// Result returns the heaviest groups, or all if limit is 0. The command shows a request.
func (s *Summary) Result(limit int, command func(Slowest) string) *Result {
	result := &Result{Unit: "nanoseconds", Requests: s.count, Groups: []Group{}}
	groups := slices.Collect(maps.Values(s.groups))
	totals := make(map[*group]float64, len(groups))
	for _, g := range groups {
		totals[g] = g.all.sum()
		result.Failed += g.failed
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a.group, b.group), cmp.Compare(a.origin, b.origin), cmp.Compare(a.title, b.title))
	})
	if limit > 0 && len(groups) > limit {
		groups, result.LeftOut = groups[:limit], len(groups)-limit
	}
	for _, g := range groups {
		out := Group{Key: g.group, Title: g.title, Requests: len(g.all), Failed: g.failed, Total: nanoseconds(totals[g]), Slowest: g.slowest, Root: g.root(totals[g])}
		out.Slowest.Command = command(g.slowest)
		for _, kind := range []string{untraced, shardsTraced} {
			if t := g.trees[kind]; t != nil && g.origin == request.ClickHouse {
				out.Untraced += len(t.elapsed)
			}
		}
		result.Groups = append(result.Groups, out)
	}
	return result
}

// root has a branch for each kind of tree, if there are several.
func (g *group) root(total float64) Phase {
	kinds := slices.Sorted(maps.Keys(g.trees))
	if len(kinds) == 1 {
		return g.trees[kinds[0]].phase(total)
	}
	root := Phase{Name: "all", Figures: g.all.figures(total, total)}
	root.Busy = root.Mean
	for _, kind := range kinds {
		branch := g.trees[kind].phase(total)
		branch.Name = kind
		root.Children = append(root.Children, branch)
	}
	return root
}

func (t *tally) phase(total float64) Phase {
	p := Phase{Name: t.name, Figures: t.elapsed.figures(t.inside, total), Busy: nanoseconds(t.busy / float64(len(t.elapsed))),
		Overlapping: t.overlapping, Outside: t.outside}
	if t.unexplained.sum() > 0 {
		figures := t.unexplained.figures(t.idleInside, total)
		p.Unexplained = &figures
	}
	rank := func(c *tally) float64 {
		if t.list {
			return -c.inside
		}
		return c.start / float64(len(c.elapsed))
	}
	for _, c := range slices.SortedFunc(maps.Values(t.children), func(a, b *tally) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.name, b.name))
	}) {
		p.Children = append(p.Children, c.phase(total))
	}
	return p
}
