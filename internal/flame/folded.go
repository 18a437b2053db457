package flame

import (
	"bufio"
	"io"
	"strconv"

	"github.com/chtrace/chtrace/internal/profile"
)

// WriteFolded writes a line for each stack: its frames from the root, joined
// by semicolons, then a space and its weight. The format has no room for notices.
func WriteFolded(w io.Writer, p *profile.Profile) error {
	out := bufio.NewWriterSize(w, 64<<10)
	var walk func(n *node, path []byte)
	walk = func(n *node, path []byte) {
		path = append(path, n.name...)
		if n.self > 0 {
			out.Write(append(strconv.AppendInt(append(path, ' '), n.self, 10), '\n'))
		}
		path = append(path, ';')
		for _, c := range n.children {
			walk(c, path)
		}
	}
	path := make([]byte, 0, 64<<10)
	for _, c := range newTree(p).children {
		walk(c, path)
	}
	return out.Flush()
}
