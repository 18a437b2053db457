package flame

import (
	"bufio"
	"fmt"
	"hash/fnv"
	"html"
	"io"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// The picture's measures, in pixels.
const (
	svgWidth     = 1400
	margin       = 12
	rowHeight    = 17
	headHeight   = 62
	noteHeight   = 16
	legendHeight = 24
	// charWidth is that of the usual monospace fonts at the size of the labels.
	charWidth = 6.65
	// minWidth leaves out frames too narrow to see. Their weight stays in their callers.
	minWidth = 0.2
	// shortestLabel is the fewest characters, the ellipsis included, to which a name is cut.
	shortestLabel = 5
)

// WriteSVG draws a flame graph that needs no script, with the profile's notices below it.
func WriteSVG(w io.Writer, p *profile.Profile, title string) error {
	root, column := newTree(p), p.Columns[p.Drawn]
	d := drawing{title: title, summary: p.Summary(), notices: p.Notices}
	d.colour = func(n *node) string { return colourByName(n, column.Unit) }
	d.weight = func(n *node) string {
		weight := human.Quantity(n.total, column.Unit)
		if column.Name == "samples" || column.Name == "calls" {
			weight = human.Count(n.total, strings.TrimSuffix(column.Name, "s"))
		} else if column.Unit == human.UnitCount {
			weight += " " + column.Name
		}
		return weight + ", " + human.Share(n.total, root.total)
	}
	return d.write(w, root)
}

// WriteDiffSVG draws the red and blue graph, with its legend and notices.
func WriteDiffSVG(w io.Writer, diff Diff) error {
	d := drawing{title: diff.Title, summary: diff.Summary, notices: diff.Notices, legend: diff.legend()}
	d.colour = func(n *node) string { return changes[diff.change(n)].Colour }
	d.weight = func(n *node) string {
		text := "base " + human.Quantity(n.base, diff.Unit) + ", new " + human.Quantity(n.total-n.base, diff.Unit)
		return text + ": " + changes[diff.change(n)].Label
	}
	return d.write(w, diff.tree(false))
}

func (d *drawing) write(w io.Writer, root *node) error {
	d.out = bufio.NewWriter(w)
	d.scale = (svgWidth - 2*margin) / float64(max(root.total, 1))
	bottom := headHeight + d.depth(root)*rowHeight
	if d.legend != nil {
		bottom += legendHeight
	}

	var notes []string
	for _, n := range d.notices {
		notes = append(notes, wrap("Notice: "+safetext.Line(n.Message), fit(svgWidth-2*margin))...)
	}
	height := bottom + margin + len(notes)*noteHeight + margin/2
	fmt.Fprintf(d.out, `<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" style="max-width: 100%%; height: auto" font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="11" fill="#1b1b1b">
<style>g:hover rect { stroke: #1b1b1b } g text { pointer-events: none }</style>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="27" font-size="17" font-weight="bold">%s</text>
<text x="%[3]d" y="47" font-size="12" fill="#555">%[5]s</text>
`, svgWidth, height, margin, xmlText(clip(safetext.Line(d.title), 130)), xmlText(clip(safetext.Line(d.summary), 190)))
	d.drawLegend()
	d.frame(root, 0, bottom-rowHeight)
	for i, note := range notes {
		fmt.Fprintf(d.out, "<text x=\"%d\" y=\"%d\" fill=\"#7a4a00\">%s</text>\n", margin, bottom+margin/2+(i+1)*noteHeight, xmlText(note))
	}
	d.out.WriteString("</svg>\n")
	return d.out.Flush()
}

type drawing struct {
	out            *bufio.Writer
	title, summary string
	notices        []chtrace.Notice
	legend         []swatch
	colour, weight func(*node) string
	scale          float64 // pixels per unit of weight
}

func (d *drawing) drawLegend() {
	if d.legend == nil {
		return
	}
	x := float64(margin)
	for _, s := range d.legend {
		fmt.Fprintf(d.out, `<rect x="%.0f" y="%d" width="12" height="12" rx="2" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			x, headHeight, s.Colour, x+17, headHeight+10, s.Label)
		x += 34 + charWidth*float64(len(s.Label))
	}
	fmt.Fprintf(d.out, "<text x=\"%.0f\" y=\"%d\" fill=\"#555\">%s</text>\n", x, headHeight+10, diffWidths)
}

func (d *drawing) visible(n *node) bool { return float64(n.total)*d.scale >= minWidth }

func (d *drawing) depth(n *node) (deepest int) {
	for _, c := range n.children {
		if d.visible(c) {
			deepest = max(deepest, d.depth(c))
		}
	}
	return deepest + 1
}

// frame draws a node, which has the given weight to its left, and all that it calls.
func (d *drawing) frame(n *node, before int64, y int) {
	x, width := margin+float64(before)*d.scale, float64(n.total)*d.scale
	fmt.Fprintf(d.out, `<g><title>%s (%s)</title><rect x="%.2f" y="%d" width="%.2f" height="%d" rx="1.5" fill="%s"/>`,
		xmlText(n.name), xmlText(d.weight(n)), x, y, width-min(width/4, 0.6), rowHeight-1, d.colour(n))
	if text := label(n.name, fit(width-6)); text != "" {
		fmt.Fprintf(d.out, `<text x="%.2f" y="%d">%s</text>`, x+3, y+12, xmlText(text))
	}
	d.out.WriteString("</g>\n")
	for _, c := range n.children {
		if d.visible(c) {
			d.frame(c, before, y-rowHeight)
		}
		before += c.total
	}
}

// colourByName is warm for time, green for memory and grey for the root or an unknown frame. A name always has the same one.
func colourByName(n *node, unit string) string {
	h := fnv.New32a()
	h.Write([]byte(n.name))
	a, b := h.Sum32()%97, h.Sum32()/97%97
	switch {
	case !n.named:
		return fmt.Sprintf("#%02x%02[1]x%02[1]x", 200+a/4)
	case unit == human.UnitBytes:
		return fmt.Sprintf("#%02x%02x%02x", 135+a/3, 204+a/6, 142+b/2)
	}
	return fmt.Sprintf("#%02x%02x%02x", 240+b/7, 145+a*3/4, 92+b/3)
}

func xmlText(s string) string { return html.EscapeString(safetext.Line(s)) }

func fit(width float64) int { return int(width / charWidth) }

// label fits a name into some characters, or gives "" if too few would be left to say anything.
// Outer namespaces go first, since they say least, and then the end of the class. page/draw.js does the same.
func label(name string, room int) string {
	for len(name) > room {
		scope, rest, found := strings.Cut(name, "::")
		if !found || strings.ContainsAny(strings.TrimPrefix(scope, "(anonymous namespace)"), "<(") {
			break
		}
		if left := room - len("::"+rest); !strings.Contains(rest, "::") && left >= shortestLabel {
			return clip(scope, left) + "::" + rest
		}
		name = rest
	}
	if room < min(shortestLabel, len(name)) {
		return ""
	}
	return clip(name, room)
}

func clip(s string, room int) string {
	if runes := []rune(s); len(runes) > room {
		return string(runes[:room-1]) + "…"
	}
	return s
}

func wrap(text string, room int) (lines []string) {
	var line string
	for word := range strings.FieldsSeq(text) {
		if line != "" && len(line)+len(word) >= room {
			lines, line = append(lines, line), ""
		}
		line += word + " "
	}
	return append(lines, line)
}
