package triton

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// NumPy's default print options.
const (
	lineWidth = 75
	threshold = 1000 // a larger array shows only the edges of each axis
	edgeItems = 3
	precision = 8
)

const elided = -1

// An arrayLayout places the words of an array's visible cells.
type arrayLayout struct {
	shape []int
	elide bool
	words []string
}

func formatArray(cells []string, shape []int, dtype string) (text string, ok bool) {
	l := arrayLayout{shape: shape, elide: len(cells) > threshold}
	l.collect(cells, 0)
	// Each word may be padded to the widest, and have a line of its own.
	if len(l.words)*(widest(l.words)+len(shape)) > maxTensorText {
		return "", false
	}
	switch dtype {
	case "BYTES":
		for i, w := range l.words {
			l.words[i] = pythonString(w)
		}
	case "BOOL":
		for i, w := range l.words {
			if l.words[i] = " True"; w == "0" {
				l.words[i] = "False"
			}
		}
	case "FP16", "BF16", "FP32", "FP64":
		if !formatFloats(l.words, dtype == "FP64") {
			return "", false
		}
	default:
		alignRight(l.words)
	}
	return l.write(0), true
}

func (l *arrayLayout) visible(axis int) (indexes []int) {
	for i, n := 0, l.shape[axis]; i < n; i++ {
		if l.elide && n > 2*edgeItems && i == edgeItems {
			indexes, i = append(indexes, elided), n-edgeItems
		}
		indexes = append(indexes, i)
	}
	return indexes
}

func (l *arrayLayout) collect(cells []string, axis int) {
	if axis == len(l.shape) {
		l.words = append(l.words, cells[0])
		return
	}
	step := len(cells) / l.shape[axis]
	for _, i := range l.visible(axis) {
		if i != elided {
			l.collect(cells[i*step:][:step], axis+1)
		}
	}
}

// write consumes the words of one bracketed part.
func (l *arrayLayout) write(axis int) string {
	if axis == len(l.shape) {
		word := l.words[0]
		l.words = l.words[1:]
		return word
	}
	text, indent := []byte{'['}, strings.Repeat(" ", axis+1)
	column := len(indent)
	for n, i := range l.visible(axis) {
		part := "..."
		if i != elided {
			part = l.write(axis + 1)
		}
		switch inner := len(l.shape) - axis - 1; {
		case n == 0:
		case inner > 0:
			text = append(text, strings.Repeat("\n", inner)+indent...)
		case column+1+len(part) > lineWidth-len(indent):
			text, column = append(bytes.TrimRight(text, " "), "\n"+indent...), len(indent)
		default:
			text, column = append(text, ' '), column+1
		}
		text, column = append(text, part...), column+len(part)
	}
	return string(text) + "]"
}

func widest(words []string) (width int) {
	for _, w := range words {
		width = max(width, len(w))
	}
	return width
}

func alignRight(words []string) {
	width := widest(words)
	for i, w := range words {
		words[i] = strings.Repeat(" ", width-len(w)) + w
	}
}

// formatFloats rewrites numbers in one notation, with their points in one column.
func formatFloats(words []string, double bool) bool {
	bits := 32
	if double {
		bits = 64
	}
	values := make([]float64, len(words))
	least, most := math.Inf(1), 0.0
	for i, w := range words {
		v, err := strconv.ParseFloat(strings.Replace(w, "-nan", "nan", 1), bits)
		if err != nil {
			return false
		}
		if values[i] = v; v != 0 && isFinite(v) {
			least, most = min(least, math.Abs(v)), max(most, math.Abs(v))
		}
	}
	notation := byte('f')
	if most >= 1e8 || least < 0.99999997e-4 || most/least > 1000 {
		notation = 'e'
	}
	decimals := func(number string) int {
		mantissa, _, _ := strings.Cut(number, "e")
		_, fraction, _ := strings.Cut(mantissa, ".")
		return len(fraction)
	}
	places := 0
	for i, v := range values {
		if words[i] = strconv.FormatFloat(v, notation, -1, bits); decimals(words[i]) > precision {
			words[i] = strings.TrimRight(strconv.FormatFloat(v, notation, precision, bits), "0")
		}
		places = max(places, min(decimals(words[i]), precision))
	}
	for i, v := range values {
		switch {
		case !isFinite(v):
			words[i] = strings.ToLower(strings.TrimPrefix(words[i], "+"))
		case notation == 'e':
			if words[i] = strconv.FormatFloat(v, 'e', places, bits); places == 0 {
				words[i] = strings.Replace(words[i], "e", ".e", 1)
			}
		default:
			if !strings.Contains(words[i], ".") {
				words[i] += "."
			}
			words[i] += strings.Repeat(" ", places-decimals(words[i]))
		}
	}
	alignRight(words)
	return true
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func pythonString(s string) string {
	quoted := strconv.Quote(s)
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		return quoted
	}
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}
