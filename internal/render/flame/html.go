package flame

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A Page is an interactive flame graph.
type Page struct {
	// Title heads the page. If its first word is the first profile's trace type,
	// that word changes when the reader switches to another type.
	Title string
	// Profiles has one profile for each trace type; the page opens on the first.
	// The page shows the text of their queries if they were read with [chtrace.QueryDetails].
	Profiles []*profile.Profile
}

// WriteHTML writes the page as one file, which needs no network and forbids its own script to use one.
func WriteHTML(w io.Writer, page Page) error {
	if len(page.Profiles) == 0 {
		return errors.New("a flame graph needs at least one profile")
	}
	var doc document
	data := newPageData()
	for _, p := range page.Profiles {
		doc.Headings = append(doc.Headings, newHeading(page.titleFor(p), p.Summary(), p.Notices))
		data.addProfile(p)
	}
	doc.Queries = queryTexts(page.Profiles)
	if len(doc.Queries) > maxQueries {
		doc.MoreQueries = len(doc.Queries) - maxQueries
		doc.Queries = doc.Queries[:maxQueries]
	}
	return doc.write(w, data)
}

// titleFor returns the title that heads one of the page's profiles.
func (page Page) titleFor(p *profile.Profile) string {
	if rest, ok := strings.CutPrefix(page.Title, string(page.Profiles[0].Type)+" "); ok {
		return string(p.Type) + " " + rest
	}
	return page.Title
}

// WriteDiffHTML writes a diff as a page like that of [WriteHTML]. What grew is red, and what shrank is blue.
func WriteDiffHTML(w io.Writer, d Diff) error {
	data := newPageData()
	data.addDiff(d)
	doc := document{
		Headings: []heading{newHeading(d.Title, d.Summary, d.Notices)},
		Legend:   d.legend(),
		Widths:   diffWidthsNote,
	}
	return doc.write(w, data)
}

// maxQueries is the most query texts that a page shows.
const maxQueries = 20

// A document fills in page/page.html.
type document struct {
	Headings    []heading // one for each graph
	Queries     []string
	MoreQueries int      // how many were left out
	Legend      []swatch // nil except for a diff
	Widths      string   // the note after the legend

	Policy string // the Content-Security-Policy
	Style  template.CSS
	Script template.JS
	Data   template.HTML
}

// A heading is the text above one graph.
type heading struct {
	Title, Summary string
	Notices        []chtrace.Notice
	MissingData    bool // whether any of the notices is about missing data
}

func newHeading(title, summary string, notices []chtrace.Notice) heading {
	h := heading{Title: safetext.Line(title), Summary: safetext.Line(summary)}
	for _, n := range notices {
		n.Code = safetext.Line(n.Code)
		n.Message = safetext.Line(n.Message)
		h.Notices = append(h.Notices, n)
		h.MissingData = h.MissingData || n.MissingData
	}
	return h
}

// queryTexts returns the distinct texts of the profiles' initial queries, sorted. Child queries
// only restate those, so their texts are returned only if no initial query has one.
func queryTexts(profiles []*profile.Profile) []string {
	initial := map[string]bool{}
	children := map[string]bool{}
	for _, p := range profiles {
		for _, q := range p.Trace.Queries {
			if q.Log == nil || cmp.Or(q.Log.Text, q.Log.Shape) == "" {
				continue
			}
			text := safetext.Lines(cmp.Or(q.Log.Text, q.Log.Shape))
			if q.InitialID == "" || q.InitialID == q.ID {
				initial[text] = true
			} else {
				children[text] = true
			}
		}
	}
	if len(initial) == 0 {
		return slices.Sorted(maps.Keys(children))
	}
	return slices.Sorted(maps.Keys(initial))
}

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/stacks.js
	stacksJS string
	//go:embed page/draw.js
	drawJS string
	//go:embed page/tooltip.js
	tooltipJS string
	//go:embed page/controls.js
	controlsJS string
)

func (d document) write(w io.Writer, data *pageData) error {
	page, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	encoded, err := data.encode()
	if err != nil {
		return err
	}
	script := stacksJS + drawJS + tooltipJS + controlsJS
	d.Style = template.CSS(pageCSS)
	d.Script = template.JS(script)
	d.Data = template.HTML(encoded)
	d.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; " +
		"style-src " + hashSource(pageCSS) + "; script-src " + hashSource(script)
	return page.Execute(w, d)
}

// hashSource returns the source in a Content-Security-Policy that admits this text and no other.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
