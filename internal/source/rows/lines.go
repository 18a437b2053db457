package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
)

// maxLine is some fifty times a full stack of the longest names that servers write.
// It also bounds a row of several lines, and a stretch of blank ones.
const maxLine = 32 << 20

var errLongRow = fmt.Errorf("the row is longer than the limit of %d MiB", maxLine>>20)

// lines yields the lines of a text, without their endings.
type lines struct {
	scanner *bufio.Scanner
	current []byte
	number  int  // of the current line, from 1
	at      int  // the line to blame, where that is not the current one
	unended bool // whether the input stopped within the current line
	again   bool
}

func newLines(r io.Reader) *lines {
	l := &lines{scanner: bufio.NewScanner(r)}
	l.scanner.Buffer(make([]byte, 128<<10), maxLine)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		l.unended = n > 0 && data[n-1] != '\n'
		return n, line, err
	})
	return l
}

// unread makes the current line the next one too.
func (l *lines) unread() { l.again = true }

// next returns the next line that is not blank.
func (l *lines) next() ([]byte, error) {
	for skipped := 0; skipped < maxLine; {
		line, err := l.nextAny()
		if err != nil || len(bytes.TrimSpace(line)) > 0 {
			return line, err
		}
		skipped += len(line) + 1
	}
	return nil, fmt.Errorf("there are more blank lines than the limit of %d MiB", maxLine>>20)
}

func (l *lines) nextAny() ([]byte, error) {
	if l.again {
		l.again = false
		return l.current, nil
	}
	unended := l.unended
	if l.scanner.Scan() {
		l.number++
		if l.current = l.scanner.Bytes(); !l.unended || l.scanner.Err() == nil {
			return l.current, nil
		}
	}
	l.current, l.unended = nil, unended
	if l.scanner.Err() == bufio.ErrTooLong {
		l.number++
		return nil, fmt.Errorf("the line is longer than the limit of %d MiB", maxLine>>20)
	}
	return nil, cmp.Or(l.scanner.Err(), io.EOF)
}

// EachLine visits the lines of a text that are not blank, within the limits
// that rows have. unended marks a last line without a line break. An error
// comes with the number of its line.
func EachLine(r io.Reader, visit func(line []byte, unended bool) error) (number int, err error) {
	for in := newLines(r); ; {
		line, err := in.next()
		if err == io.EOF {
			return 0, nil
		} else if err == nil {
			err = visit(line, in.unended)
		}
		if err != nil {
			return in.number, err
		}
	}
}
