package triton

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/core/request"
)

// A tensor is an input or output of a request, as level=TENSORS traces it.
type tensor struct {
	activity, name, shape, dtype string
	data                         []byte // as the file has it, and valid only until the next entry is read
}

// The values of a larger tensor are not shown.
const (
	maxCells      = 1 << 23
	maxDimensions = 32
)

// key names the attribute of a request's nth tensor.
func (t *tensor) key(n int) string {
	return request.TensorKey(n, strings.TrimPrefix(t.activity, "TENSOR_"), t.name)
}

// outline stands in for values that cannot be shown.
func (t *tensor) outline() string {
	return fmt.Sprintf("<%s, shape [%s], no values>", t.dtype, t.shape)
}

// values prints the tensor as NumPy prints an array. It fails if the data does not fit
// the shape, or if the text could be longer than maxText.
func (t *tensor) values(maxText int) (text string, ok bool) {
	var shape []int
	size := 1
	for dim := range strings.FieldsFuncSeq(t.shape, func(r rune) bool { return r == ',' }) {
		n, err := strconv.ParseUint(dim, 10, 31)
		size *= int(n)
		tooLarge := size > min(len(t.data), maxCells) || len(shape) == maxDimensions
		if err != nil || tooLarge {
			return "", false
		}
		shape = append(shape, int(n))
	}
	if size == 0 {
		return "[]", true
	}
	cells := t.cells(size)
	if len(cells) != size || len(t.data) == 0 {
		return "", false
	}
	return formatArray(cells, shape, t.dtype, maxText)
}

// cells splits the data into the text of each value. There should be size of them.
func (t *tensor) cells(size int) []string {
	if t.dtype == "UINT8" || t.dtype == "INT8" {
		// The server writes these as characters, not as numbers.
		for _, raw := range [][]byte{t.data, []byte(unescape(t.data))} {
			if len(raw) == 2*size-1 && bytes.Count(raw, []byte{','}) >= size-1 {
				return byteCells(raw, t.dtype == "INT8")
			}
		}
	}
	text := unescape(t.data)
	isQuoted := len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"'
	if t.dtype == "BYTES" && isQuoted {
		text = text[1 : len(text)-1]
		if size == 1 {
			return []string{text}
		}
		return strings.SplitN(text, `","`, size+1)
	}
	return strings.SplitN(text, ",", size+1)
}

// byteCells returns the numbers of bytes that have a comma between each two.
func byteCells(raw []byte, signed bool) (cells []string) {
	cells = make([]string, 0, len(raw)/2+1)
	for i := 0; i < len(raw); i += 2 {
		n := int(raw[i])
		if signed {
			n = int(int8(raw[i]))
		}
		cells = append(cells, strconv.Itoa(n))
	}
	return cells
}
