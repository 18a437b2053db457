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
	// Title heads the page. If it starts with the first profile's type, that word follows the type on show.
	Title string
	// Profiles has one profile for each trace type; the page opens on the first.
	// It shows the text of their queries if they were read with [chtrace.QueryDetails].
	Profiles []*profile.Profile
}

// WriteHTML writes the page as one file, which needs no network and may use none.
func WriteHTML(w io.Writer, page Page) error {
	if len(page.Profiles) == 0 {
		return errors.New("a flame graph needs at least one profile")
	}
	var doc document
	data := newPack()
	for _, p := range page.Profiles {
		title := page.Title
		if rest, ok := strings.CutPrefix(title, string(page.Profiles[0].Type)+" "); ok {
			title = string(p.Type) + " " + rest
		}
		doc.Headings = append(doc.Headings, newHeading(title, p.Summary(), p.Notices))
		data.addProfile(p)
	}
	doc.Queries = queryTexts(page.Profiles)
	if len(doc.Queries) > maxQueries {
		doc.Queries, doc.MoreQueries = doc.Queries[:maxQueries], len(doc.Queries)-maxQueries
	}
	return doc.write(w, data)
}

// WriteDiffHTML writes the red and blue graph as a page like that of WriteHTML.
func WriteDiffHTML(w io.Writer, d Diff) error {
	data := newPack()
	data.addDiff(d)
	doc := document{Headings: []heading{newHeading(d.Title, d.Summary, d.Notices)}, Legend: d.legend(), Widths: diffWidths}
	return doc.write(w, data)
}

const maxQueries = 20

// A document fills in page/page.html.
type document struct {
	Headings    []heading // one for each graph
	Queries     []string
	MoreQueries int
	Legend      []swatch
	Widths      string

	Policy string
	Style  template.CSS
	Script template.JS
	Data   template.HTML
}

type heading struct {
	Title, Summary string
	Notices        []chtrace.Notice
	MissingData    bool
}

func newHeading(title, summary string, notices []chtrace.Notice) heading {
	h := heading{Title: safetext.Line(title), Summary: safetext.Line(summary)}
	for _, n := range notices {
		n.Code, n.Message = safetext.Line(n.Code), safetext.Line(n.Message)
		h.Notices, h.MissingData = append(h.Notices, n), h.MissingData || n.MissingData
	}
	return h
}

// queryTexts returns each distinct text once. Child queries restate their initial query, so they only stand in for it.
func queryTexts(profiles []*profile.Profile) []string {
	initial, children := map[string]bool{}, map[string]bool{}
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
		initial = children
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

func (d document) write(w io.Writer, data *pack) error {
	page, err := template.New("page").Parse(pageHTML)
	if err != nil {
		return err
	}
	encoded, err := data.encode()
	if err != nil {
		return err
	}
	script := stacksJS + drawJS + tooltipJS + controlsJS
	d.Style, d.Script, d.Data = template.CSS(pageCSS), template.JS(script), template.HTML(encoded)
	d.Policy = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + allow(pageCSS) + "; script-src " + allow(script)
	return page.Execute(w, d)
}

// allow returns the source in a Content-Security-Policy that admits this text and no other.
func allow(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
