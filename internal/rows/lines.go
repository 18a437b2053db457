package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
)

// maxLine is some fifty times a full stack of the longest names that servers write.
const maxLine = 32 << 20

// lines yields the lines of a text that are not blank, without their endings.
type lines struct {
	scanner *bufio.Scanner
	number  int  // of the current line, from 1
	unended bool // whether the input stopped within the current line
	peeked  bool
}

func newLines(r io.Reader) *lines {
	l := &lines{scanner: bufio.NewScanner(r)}
	l.scanner.Buffer(make([]byte, 512<<10), maxLine)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		l.unended = n > 0 && data[n-1] != '\n'
		return n, line, err
	})
	return l
}

// peek returns the line that next will return.
func (l *lines) peek() ([]byte, error) {
	line, err := l.next()
	l.peeked = err == nil
	return line, err
}

func (l *lines) next() ([]byte, error) {
	if l.peeked {
		l.peeked = false
		return l.scanner.Bytes(), nil
	}
	for l.scanner.Scan() {
		l.number++
		if l.unended && l.scanner.Err() != nil {
			break
		}
		if line := l.scanner.Bytes(); len(bytes.TrimSpace(line)) > 0 {
			return line, nil
		}
	}
	if l.scanner.Err() == bufio.ErrTooLong {
		l.number++
		return nil, fmt.Errorf("the line is longer than the limit of %d MiB", maxLine>>20)
	}
	return nil, cmp.Or(l.scanner.Err(), io.EOF)
}
