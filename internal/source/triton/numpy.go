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

// elided is the index that stands for the "..." in the middle of a long axis.
const elided = -1

// An arrayLayout arranges the cells of an array in brackets and lines.
type arrayLayout struct {
	shape []int
	elide bool
	words []string // the visible cells that are not written yet
}

// formatArray prints an array as NumPy does. It fails if a number is malformed, or the text could be longer than maxText.
func formatArray(cells []string, shape []int, dtype string, maxText int) (text string, ok bool) {
	l := arrayLayout{shape: shape, elide: len(cells) > threshold}
	l.collect(cells, 0)
	// Each word may be padded to the widest, and have a line of its own.
	if len(l.words)*(widest(l.words)+len(shape)) > maxText {
		return "", false
	}
	switch dtype {
	case "BYTES":
		for i, w := range l.words {
			l.words[i] = pythonString(w)
		}
	case "BOOL":
		for i, w := range l.words {
			l.words[i] = " True"
			if w == "0" {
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

// visible returns the indexes along an axis that are printed.
func (l *arrayLayout) visible(axis int) (indexes []int) {
	n := l.shape[axis]
	for i := 0; i < n; i++ {
		if l.elide && n > 2*edgeItems && i == edgeItems {
			indexes = append(indexes, elided)
			i = n - edgeItems
		}
		indexes = append(indexes, i)
	}
	return indexes
}

// collect adds the visible cells of one bracketed part to the words.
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

// write returns the text of one bracketed part, and consumes its words.
func (l *arrayLayout) write(axis int) string {
	if axis == len(l.shape) {
		word := l.words[0]
		l.words = l.words[1:]
		return word
	}
	text := []byte{'['}
	indent := strings.Repeat(" ", axis+1)
	column := len(indent)
	for n, i := range l.visible(axis) {
		part := "..."
		if i != elided {
			part = l.write(axis + 1)
		}
		switch innerAxes := len(l.shape) - axis - 1; {
		case n == 0:
		case innerAxes > 0:
			text = append(text, strings.Repeat("\n", innerAxes)+indent...)
		case column+1+len(part) > lineWidth-len(indent):
			text = append(bytes.TrimRight(text, " "), "\n"+indent...)
			column = len(indent)
		default:
			text = append(text, ' ')
			column++
		}
		text = append(text, part...)
		column += len(part)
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

// formatFloats rewrites numbers in one notation, with their points in one column. It reports whether all are numbers.
func formatFloats(words []string, double bool) bool {
	bits := 32
	if double {
		bits = 64
	}
	values := make([]float64, len(words))
	for i, w := range words {
		v, err := strconv.ParseFloat(strings.Replace(w, "-nan", "nan", 1), bits)
		if err != nil {
			return false
		}
		values[i] = v
	}
	notation := notationFor(values)
	places := 0 // the most that any number needs
	for i, v := range values {
		words[i] = strconv.FormatFloat(v, notation, -1, bits)
		if decimalPlaces(words[i]) > precision {
			words[i] = strings.TrimRight(strconv.FormatFloat(v, notation, precision, bits), "0")
		}
		places = max(places, min(decimalPlaces(words[i]), precision))
	}
	for i, v := range values {
		switch {
		case !isFinite(v):
			words[i] = strings.ToLower(strings.TrimPrefix(words[i], "+"))
		case notation == 'e':
			words[i] = strconv.FormatFloat(v, 'e', places, bits)
			if places == 0 {
				words[i] = strings.Replace(words[i], "e", ".e", 1)
			}
		default:
			if !strings.Contains(words[i], ".") {
				words[i] += "."
			}
			words[i] += strings.Repeat(" ", places-decimalPlaces(words[i]))
		}
	}
	alignRight(words)
	return true
}

// notationFor returns 'e' for values that are very large, very small or far apart, and otherwise 'f'.
func notationFor(values []float64) byte {
	least, most := math.Inf(1), 0.0
	for _, v := range values {
		if v != 0 && isFinite(v) {
			least = min(least, math.Abs(v))
			most = max(most, math.Abs(v))
		}
	}
	const smallest = 0.99999997e-4 // just below 1e-4 as a float32
	if most >= 1e8 || least < smallest || most/least > 1000 {
		return 'e'
	}
	return 'f'
}

func decimalPlaces(number string) int {
	mantissa, _, _ := strings.Cut(number, "e")
	_, fraction, _ := strings.Cut(mantissa, ".")
	return len(fraction)
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// toSingleQuoted changes the escapes of a string in double quotes to those of one in single quotes.
var toSingleQuoted = strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`)

// pythonString quotes a string as Python's repr does.
func pythonString(s string) string {
	quoted := strconv.Quote(s)
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		return quoted
	}
	return "'" + toSingleQuoted.Replace(quoted[1:len(quoted)-1]) + "'"
}
