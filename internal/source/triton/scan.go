package triton

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
)

const maxFragment = 64 << 20

// errShort says that the bytes at hand end within a fragment.
var errShort = errors.New("it ends within an entry")

// A fragment is one element of the array: a header, timestamps or a tensor.
type fragment struct {
	id, parent                uint64
	hasID, header             bool
	model, version, requestID string
	stamps                    []stamp
	tensor                    tensor
}

type stamp struct {
	name string
	ns   int64
}

// A scanner reads fragments. Triton escapes nothing in tensors and request
// ids, so a JSON library would refuse files that the server really writes.
type scanner struct {
	in    io.Reader
	buf   []byte
	pos   int
	lines int // before buf
	eof   bool
	err   error // the first of the current fragment
	names map[string]string
}

func (s *scanner) line() int { return 1 + s.lines + bytes.Count(s.buf[:s.pos], []byte{'\n'}) }

// fill drops what was consumed and reads on.
func (s *scanner) fill() error {
	s.lines = s.line() - 1
	s.buf, s.pos = s.buf[:copy(s.buf, s.buf[s.pos:])], 0
	if len(s.buf) >= maxFragment {
		return fmt.Errorf("an entry is longer than the limit of %d MiB; trace with level=TIMESTAMPS alone", maxFragment>>20)
	}
	size := min(len(s.buf)+max(len(s.buf), 64<<10), maxFragment)
	s.buf = slices.Grow(s.buf, size-len(s.buf))
	for len(s.buf) < size && !s.eof {
		n, err := s.in.Read(s.buf[len(s.buf):size])
		s.buf, s.eof = s.buf[:len(s.buf)+n], err == io.EOF
		if err != nil && !s.eof {
			return err
		}
	}
	return nil
}

// next returns '[', ']' or, having filled f, '{'. It ends with io.EOF or errShort.
func (s *scanner) next(f *fragment) (byte, error) {
	for {
		s.err = nil
		c := s.peek()
		start := s.pos
		switch {
		case s.err != nil && s.eof:
			return 0, io.EOF
		case c == ',':
			s.pos++
			continue
		case c == '[' || c == ']':
			s.pos++
			return c, nil
		}
		s.fragment(f)
		if s.err != errShort || s.eof {
			return '{', s.err
		}
		s.pos = start
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
}

func (s *scanner) fragment(f *fragment) {
	*f = fragment{stamps: f.stamps[:0]}
	s.object(func(key []byte) {
		switch string(key) {
		case "id":
			f.id, f.hasID = uint64(s.number()), true
		case "parent_id":
			if text := s.scalar(); string(text) != "null" {
				f.parent = uint64(s.parse(text))
			}
		case "model_name":
			f.model, f.header = s.name(), true
		case "model_version":
			f.version = s.intern(s.scalar())
		case "request_id":
			f.requestID = unescape(s.loose(afterRequestID, endOfRequestID))
		case "activity":
			f.tensor.activity = s.name()
		case "tensor":
			s.tensor(&f.tensor)
		case "timestamps":
			s.list('[', ']', func() { f.stamps = append(f.stamps, s.stamp()) })
		default:
			s.skip()
		}
	})
}

func (s *scanner) stamp() stamp {
	st := stamp{ns: -1}
	s.object(func(key []byte) {
		switch string(key) {
		case "name":
			st.name = s.name()
		case "ns":
			st.ns = s.number()
		default:
			s.skip()
		}
	})
	if s.err == nil && (st.name == "" || st.ns < 0) {
		s.err = errors.New(`a timestamp lacks "name" or "ns"`)
	}
	return st
}

func (s *scanner) tensor(t *tensor) {
	s.object(func(key []byte) {
		switch string(key) {
		case "name":
			t.name = s.name()
		case "shape":
			t.shape = s.name()
		case "dtype":
			t.dtype = s.name()
		case "data":
			t.data = s.loose(afterData, endOfData)
		default:
			s.skip()
		}
	})
}

var (
	afterData      = regexp.MustCompile(`^"\s*(,\s*"(shape|dtype|name)"\s*:|\}\s*[,}])`)
	endOfData      = regexp.MustCompile(`^","shape":"[-\d,]*","dtype":"`)
	afterRequestID = regexp.MustCompile(`^"\s*(,\s*"\w+"\s*:|\}\s*(,\s*\{|\]))`)
	endOfRequestID = regexp.MustCompile(`^"(,"parent_id":\d+)?\}\s*(,\s*\{"id":|\]|,?\s*$)`)
)

// loose reads a string that may be unescaped. It ends where JSON says if what
// follows fits, and else where the server's next field begins.
func (s *scanner) loose(after, end *regexp.Regexp) []byte {
	if s.peek() != '"' {
		return s.scalar()
	}
	start := s.pos + 1
	if text := s.quoted(); s.err == nil && after.Match(s.buf[s.pos-1:]) {
		return text
	}
	for i := start; i < len(s.buf); i++ {
		if s.buf[i] == '"' && end.Match(s.buf[i:]) && (s.eof || len(s.buf)-i > 64) {
			s.pos, s.err = i+1, nil
			return s.buf[start:i]
		}
	}
	s.err = errShort
	return nil
}

// peek returns the next byte that is not white space, or 0 after an error.
func (s *scanner) peek() byte {
	for ; s.err == nil && s.pos < len(s.buf); s.pos++ {
		if c := s.buf[s.pos]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	if s.err == nil {
		s.err = errShort
	}
	return 0
}

func (s *scanner) expect(c byte) {
	if s.peek() == c {
		s.pos++
	} else if s.err == nil {
		s.err = fmt.Errorf("expected %q before %.30q", c, s.buf[s.pos:])
	}
}

func (s *scanner) list(open, end byte, element func()) {
	s.expect(open)
	for first := true; s.peek() != end && s.err == nil; first = false {
		if !first {
			s.expect(',')
		}
		element()
	}
	s.expect(end)
}

func (s *scanner) object(value func(key []byte)) {
	s.list('{', '}', func() {
		key := s.quoted()
		s.expect(':')
		value(key)
	})
}

func (s *scanner) quoted() []byte {
	s.expect('"')
	for i := s.pos; s.err == nil; i++ {
		switch {
		case i >= len(s.buf):
			s.err = errShort
		case s.buf[i] == '\\':
			i++
		case s.buf[i] == '"':
			text := s.buf[s.pos:i]
			s.pos = i + 1
			return text
		}
	}
	return nil
}

// scalar reads a string, a number or a word.
func (s *scanner) scalar() []byte {
	if s.peek() == '"' || s.err != nil {
		return s.quoted()
	}
	n := bytes.IndexAny(s.buf[s.pos:], ",}] \t\r\n")
	if n < 0 {
		s.err = errShort
		return nil
	}
	s.pos += n
	return s.buf[s.pos-n : s.pos]
}

func (s *scanner) number() int64 { return s.parse(s.scalar()) }

func (s *scanner) parse(text []byte) int64 {
	n, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("%.30q is not a whole number from 0 to 2^63", text)
	}
	return int64(n)
}

func (s *scanner) skip() {
	if s.peek(); s.err != nil {
		return
	}
	d := json.NewDecoder(bytes.NewReader(s.buf[s.pos:]))
	if s.err = d.Decode(new(json.RawMessage)); s.err == io.ErrUnexpectedEOF {
		s.err = errShort
	}
	s.pos += int(d.InputOffset())
}

func (s *scanner) name() string { return s.intern(s.quoted()) }

func (s *scanner) intern(raw []byte) string {
	text, ok := s.names[string(raw)]
	if !ok {
		text = unescape(raw)
		s.names[string(raw)] = text
	}
	return text
}

// unescape undoes JSON's escapes or, in text that is not JSON, only those of quotes.
func unescape(raw []byte) string {
	var text string
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw)
	} else if json.Unmarshal(slices.Concat([]byte{'"'}, raw, []byte{'"'}), &text) != nil {
		return string(bytes.ReplaceAll(raw, []byte(`\"`), []byte(`"`)))
	}
	return text
}
