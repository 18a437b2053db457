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

// pageData is the data that the HTML page's script draws. page/stacks.js decodes it.
// To keep it small, each text and each site, which is a position in a function, appears once.
type pageData struct {
	Texts []string `json:"texts"`
	// Sites has four numbers for each site. The first three are indexes in Texts: of the function's
	// name, its full name (empty if it has no symbol) and the file. The fourth is the line.
	Sites  []int   `json:"sites"`
	Graphs []graph `json:"graphs"`
	// Changes is set for a diff. It maps the totals of every frame, as "BASE NEW", to an index in Swatches.
	Changes  map[string]change `json:"changes,omitempty"`
	Swatches []swatch          `json:"swatches,omitempty"`

	textIndex  map[string]int
	siteIndex  map[[4]int]int32
	siteOfLine map[frames.Line]int32
}

// A graph is the stacks of one trace type.
type graph struct {
	Name     string           `json:"name"`
	Columns  []profile.Column `json:"columns"`
	Drawn    int              `json:"drawn"`
	Replicas []string         `json:"replicas"`
	// Stacks has these numbers for each stack, one stack after another:
	//
	//   - its index in Replicas;
	//   - how many sites, from the root on, it shares with the stack before;
	//   - how many further sites it has, and then their indexes;
	//   - its value in each column.
	Stacks []int64 `json:"stacks"`
}

// A pageStack is one stack of a graph, before it is encoded.
type pageStack struct {
	replica int
	sites   []int32 // root first
	values  []int64
}

func newPageData() *pageData {
	return &pageData{
		Texts:      []string{}, // the script takes no null for a list
		Sites:      []int{},
		textIndex:  map[string]int{},
		siteIndex:  map[[4]int]int32{},
		siteOfLine: map[frames.Line]int32{},
	}
}

// internText makes a text safe to show, and returns its index in Texts.
func (p *pageData) internText(text string) int {
	text = safetext.Line(text)
	i, ok := p.textIndex[text]
	if !ok {
		i = len(p.Texts)
		p.textIndex[text] = i
		p.Texts = append(p.Texts, text)
	}
	return i
}

// internSite returns the index of a site.
func (p *pageData) internSite(name, fullName, file string, line int) int32 {
	site := [4]int{p.internText(name), p.internText(fullName), p.internText(file), line}
	i, ok := p.siteIndex[site]
	if !ok {
		i = int32(len(p.siteIndex))
		p.siteIndex[site] = i
		p.Sites = append(p.Sites, site[:]...)
	}
	return i
}

// internLine returns the index of a frame's site.
func (p *pageData) internLine(line frames.Line) int32 {
	i, ok := p.siteOfLine[line]
	if !ok {
		var fullName string
		if line.Function.Symbol != "" {
			fullName = line.Function.Full()
		}
		i = p.internSite(line.Function.Name, fullName, line.File, line.Line)
		p.siteOfLine[line] = i
	}
	return i
}

func (p *pageData) addProfile(from *profile.Profile) {
	g := graph{Name: safetext.Line(string(from.Type)), Drawn: from.Drawn, Replicas: []string{}}
	for _, c := range from.Columns {
		g.Columns = append(g.Columns, profile.Column{Name: safetext.Line(c.Name), Unit: c.Unit})
	}
	replicaIndex := map[string]int{}
	stacks := make([]pageStack, len(from.Samples))
	for i, s := range from.Samples {
		replica, ok := replicaIndex[s.Replica]
		if !ok {
			replica = len(g.Replicas)
			replicaIndex[s.Replica] = replica
			g.Replicas = append(g.Replicas, safetext.Line(s.Replica))
		}
		sites := make([]int32, 0, len(s.Stack))
		for line := range linesFromRoot(s.Stack) {
			sites = append(sites, p.internLine(line))
		}
		stacks[i] = pageStack{replica: replica, sites: sites, values: s.Values}
	}
	g.Stacks = encodeStacks(stacks, len(g.Columns))
	p.Graphs = append(p.Graphs, g)
}

func (p *pageData) addDiff(d Diff) {
	// Sorting makes the indexes of the sites independent of the order of the stacks.
	sorted := slices.SortedFunc(slices.Values(d.Stacks), func(a, b DiffStack) int {
		return slices.Compare(a.Names, b.Names)
	})
	siteOfName := map[string]int32{}
	stacks := make([]pageStack, len(sorted))
	for i, s := range sorted {
		stacks[i].values = []int64{s.Base, s.New}
		for _, name := range s.names() {
			site, ok := siteOfName[name]
			if !ok {
				site = p.internSite(name, name, "", 0)
				siteOfName[name] = site
			}
			stacks[i].sites = append(stacks[i].sites, site)
		}
	}
	columns := []profile.Column{{Name: "base", Unit: d.Unit}, {Name: "new", Unit: d.Unit}}
	p.Graphs = append(p.Graphs, graph{Columns: columns, Replicas: []string{}, Stacks: encodeStacks(stacks, len(columns))})

	// The script cannot call Diff.Noise, so it gets the change of every frame, in both directions of the graph.
	p.Swatches = swatches
	p.Changes = map[string]change{}
	p.addChanges(d, d.tree(fromRoots), nil)
	p.addChanges(d, d.tree(fromLeaves), nil)
}

// addChanges records the change of a node and of all its callees. The root's parent is nil.
func (p *pageData) addChanges(d Diff, n, parent *node) {
	sameAsParent := parent != nil && n.total == parent.total
	if !sameAsParent {
		key := strconv.FormatInt(n.baseTotal, 10) + " " + strconv.FormatInt(n.newTotal(), 10)
		p.Changes[key] = d.changeOf(n)
	}
	for _, c := range n.children {
		p.addChanges(d, c, n)
	}
}

// encodeStacks sorts the stacks, and returns them as described at [graph.Stacks]. It merges equal
// stacks, so that labels such as query ids cost the page nothing. As in the other formats,
// a negative value counts as none.
func encodeStacks(stacks []pageStack, columns int) []int64 {
	compare := func(a, b pageStack) int { return cmp.Or(a.replica-b.replica, slices.Compare(a.sites, b.sites)) }
	slices.SortFunc(stacks, compare)
	encoded := []int64{}
	var previous pageStack
	for i, s := range stacks {
		if i == 0 || compare(previous, s) != 0 {
			shared := commonPrefixLength(previous.sites, s.sites)
			encoded = append(encoded, int64(s.replica), int64(shared), int64(len(s.sites)-shared))
			for _, site := range s.sites[shared:] {
				encoded = append(encoded, int64(site))
			}
			encoded = append(encoded, make([]int64, columns)...)
		}
		sums := encoded[len(encoded)-columns:]
		for column := range sums {
			sums[column] += max(s.values[column], 0)
		}
		previous = s
	}
	return encoded
}

func commonPrefixLength(a, b []int32) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// encode returns the data as gzipped JSON in base64, in which no name can be taken for markup.
func (p *pageData) encode() (string, error) {
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	compressor := gzip.NewWriter(encoder)
	if err := json.NewEncoder(compressor).Encode(p); err != nil {
		return "", err
	}
	// Neither can fail, since a strings.Builder does not.
	_ = compressor.Close()
	_ = encoder.Close()
	return text.String(), nil
}
