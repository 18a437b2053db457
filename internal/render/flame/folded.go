package flame

import (
	"bufio"
	"io"
	"strconv"

	"github.com/chtrace/chtrace/internal/analysis/profile"
	"github.com/chtrace/chtrace/internal/core/safetext"
)

// WriteFolded writes a line for each stack: its frames from the root, joined
// by semicolons, then a space and its weight. The format has no room for notices.
func WriteFolded(w io.Writer, p *profile.Profile) error {
	return fold(w, newTree(p), func(line []byte, n *node) []byte { return strconv.AppendInt(line, n.self, 10) })
}

// WriteDiffFolded is WriteFolded with two weights a line: the base's, then the new one.
func WriteDiffFolded(w io.Writer, d Diff) error {
	return fold(w, d.tree(false), func(line []byte, n *node) []byte {
		return strconv.AppendInt(append(strconv.AppendInt(line, n.baseSelf, 10), ' '), n.self-n.baseSelf, 10)
	})
}

func fold(w io.Writer, root *node, appendWeight func([]byte, *node) []byte) error {
	out := bufio.NewWriterSize(w, 64<<10)
	var walk func(n *node, path []byte)
	walk = func(n *node, path []byte) {
		path = append(path, safetext.Frame(n.name)...)
		if n.self > 0 {
			out.Write(append(appendWeight(append(path, ' '), n), '\n'))
		}
		path = append(path, ';')
		for _, c := range n.children {
			walk(c, path)
		}
	}
	path := make([]byte, 0, 64<<10)
	for _, c := range root.children {
		walk(c, path)
	}
	return out.Flush()
}
