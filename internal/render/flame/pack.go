package flame

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A pack is the data that the page's script reads; page/stacks.js has its counterpart.
type pack struct {
	Texts []string `json:"texts"`
	// Sites holds four numbers for each source position: the texts of its name, its full
	// name (empty for an unknown frame) and its file, then its line.
	Sites  []int   `json:"sites"`
	Graphs []graph `json:"graphs"`
	// Changes is set for a diff, and maps the "base new" of every frame to an index in Swatches.
	Changes  map[string]change `json:"changes,omitempty"`
	Swatches []swatch          `json:"swatches,omitempty"`

	texts map[string]int
	sites map[[4]int]int32
	lines map[frames.Line]int32
}

// A graph is the stacks of one trace type.
type graph struct {
	Name     string           `json:"name"`
	Columns  []profile.Column `json:"columns"`
	Drawn    int              `json:"drawn"`
	Replicas []string         `json:"replicas"`
	// Stacks holds for each stack its replica, how many sites it shares with the stack before,
	// how many follow, those sites from the root on, and a value for each column.
	Stacks []int64 `json:"stacks"`
}

type packedStack struct {
	replica int
	sites   []int32
	values  []int64
}

func newPack() *pack {
	return &pack{Texts: []string{}, Sites: []int{}, texts: map[string]int{}, sites: map[[4]int]int32{}, lines: map[frames.Line]int32{}}
}

func (p *pack) text(s string) int {
	i, ok := p.texts[s]
	if !ok {
		i = len(p.Texts)
		p.texts[s], p.Texts = i, append(p.Texts, s)
	}
	return i
}

func (p *pack) site(name, full, file string, line int) int32 {
	key := [4]int{p.text(safetext.Line(name)), p.text(safetext.Line(full)), p.text(safetext.Line(file)), line}
	i, ok := p.sites[key]
	if !ok {
		i = int32(len(p.sites))
		p.sites[key], p.Sites = i, append(p.Sites, key[:]...)
	}
	return i
}

func (p *pack) line(l frames.Line) int32 {
	i, ok := p.lines[l]
	if !ok {
		var full string
		if l.Function.Symbol != "" {
			full = l.Function.Full()
		}
		i = p.site(l.Function.Name, full, l.File, l.Line)
		p.lines[l] = i
	}
	return i
}

func (p *pack) addProfile(from *profile.Profile) {
	g := graph{Name: safetext.Line(string(from.Type)), Drawn: from.Drawn, Replicas: []string{}}
	for _, c := range from.Columns {
		g.Columns = append(g.Columns, profile.Column{Name: safetext.Line(c.Name), Unit: c.Unit})
	}
	replicas := map[string]int{}
	stacks := make([]packedStack, len(from.Samples))
	for i, s := range from.Samples {
		if _, ok := replicas[s.Replica]; !ok {
			replicas[s.Replica], g.Replicas = len(g.Replicas), append(g.Replicas, safetext.Line(s.Replica))
		}
		sites := make([]int32, 0, len(s.Stack))
		for _, l := range slices.Backward(s.Stack) {
			for _, line := range slices.Backward(l.Lines) {
				sites = append(sites, p.line(line))
			}
		}
		stacks[i] = packedStack{replicas[s.Replica], sites, s.Values}
	}
	p.addGraph(g, stacks)
}

func (p *pack) addDiff(d Diff) {
	sorted := slices.SortedFunc(slices.Values(d.Stacks), func(a, b DiffStack) int { return slices.Compare(a.Names, b.Names) })
	sites := map[string]int32{}
	stacks := make([]packedStack, len(sorted))
	for i, s := range sorted {
		stacks[i].values = []int64{s.Base, s.New}
		for _, name := range s.names() {
			if _, ok := sites[name]; !ok {
				sites[name] = p.site(name, name, "", 0)
			}
			stacks[i].sites = append(stacks[i].sites, sites[name])
		}
	}
	p.addGraph(graph{Columns: []profile.Column{{Name: "base", Unit: d.Unit}, {Name: "new", Unit: d.Unit}}, Replicas: []string{}}, stacks)

	// The script cannot call Noise, so it gets a verdict on every frame of both views.
	p.Changes, p.Swatches = map[string]change{}, changes
	var judge func(n, parent *node)
	judge = func(n, parent *node) {
		if parent == nil || n.total != parent.total {
			p.Changes[strconv.FormatInt(n.base, 10)+" "+strconv.FormatInt(n.total-n.base, 10)] = d.change(n)
		}
		for _, c := range n.children {
			judge(c, n)
		}
	}
	judge(d.tree(false), nil)
	judge(d.tree(true), nil)
}

// addGraph merges equal stacks, so that labels such as query ids cost the page nothing.
// As in the other formats, a negative value is not drawn.
func (p *pack) addGraph(g graph, stacks []packedStack) {
	compare := func(a, b packedStack) int { return cmp.Or(a.replica-b.replica, slices.Compare(a.sites, b.sites)) }
	slices.SortFunc(stacks, compare)
	g.Stacks = []int64{}
	var before packedStack
	for i, s := range stacks {
		if i == 0 || compare(before, s) != 0 {
			shared := 0
			for shared < min(len(s.sites), len(before.sites)) && s.sites[shared] == before.sites[shared] {
				shared++
			}
			g.Stacks = append(g.Stacks, int64(s.replica), int64(shared), int64(len(s.sites)-shared))
			for _, site := range s.sites[shared:] {
				g.Stacks = append(g.Stacks, int64(site))
			}
			g.Stacks = append(g.Stacks, make([]int64, len(g.Columns))...)
		}
		sums := g.Stacks[len(g.Stacks)-len(g.Columns):]
		for column := range sums {
			sums[column] += max(s.values[column], 0)
		}
		before = s
	}
	p.Graphs = append(p.Graphs, g)
}

// encode returns the pack as gzipped JSON in base64, in which no name can be taken for markup.
func (p *pack) encode() (string, error) {
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	zipper := gzip.NewWriter(encoder)
	err := cmp.Or(json.NewEncoder(zipper).Encode(p), zipper.Close(), encoder.Close())
	return text.String(), err
}
