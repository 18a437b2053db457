package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/source/rows"
)

const foldedShape = "a line is frames joined by semicolons, then a space or tab and a whole count"

// A foldedFile holds each stack of a file once, since only all of them show which end is the leaf.
type foldedFile struct {
	stacks []*foldedStack
	total  int64
	titles int // lines skipped above the stacks

	byFrames map[string]*foldedStack
	byText   map[string]*foldedFrame
}

type foldedStack struct {
	frames []*foldedFrame // as written
	weight int64
}

type foldedFrame struct {
	id            int
	address       uint64
	symbol, place string
	// end is 1 for a function at which threads start, and -1 for one that records samples.
	end int
}

// foldedEntries yields a line, unless it is blank, or the elements of the array that flameGraph() returns.
func foldedEntries(line []byte) iter.Seq[[]byte] {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))) // joined files have marks in the middle
	if array, ok := bytes.CutPrefix(line, []byte("['")); ok {
		return bytes.SplitSeq(bytes.TrimSuffix(array, []byte("']")), []byte("','"))
	}
	return func(yield func([]byte) bool) { _ = len(line) > 0 && yield(line) }
}

func cutCount(entry []byte) (stack []byte, count int64, ok bool) {
	i := bytes.LastIndexAny(entry, " \t")
	n, err := strconv.ParseUint(string(entry[i+1:]), 10, 63)
	stack = bytes.TrimSpace(entry[:max(i, 0)])
	return stack, int64(n), err == nil && bytes.IndexByte(stack, '\t') < 0
}

var (
	framesPattern = regexp.MustCompile(`[^\s'];[^\s';]|^\S*::\S*$|^0x[0-9a-f]+$|^\[unknown]$`)
	wordsPattern  = regexp.MustCompile(`^(?i:(\S* ?:\) )?(select|with) )|^[^;(<]* [^;(<]*$`)
	clientFooter  = regexp.MustCompile(`^(\d+ rows? in set\b|Peak memory usage: )`)
	placePattern  = regexp.MustCompile(`^\.{0,2}/|^[^(){}<>#]*[^:]:\d+$`)
	foldedEscapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\t`, "\t", `\n`, "\n", `\r`, "\r")
)

func looksLikeFrames(stack []byte) bool { return framesPattern.Match(stack) }

func (f *foldedFile) addLine(line []byte) error {
	for entry := range foldedEntries(line) {
		stack, count, ok := cutCount(entry)
		switch {
		case len(f.stacks) == 0 && !looksLikeFrames(entry) && (!ok || wordsPattern.Match(stack) && !bytes.Contains(stack, []byte("operator"))):
			f.titles++
		case ok:
			if err := f.add(stack, count); err != nil {
				return err
			}
		case !clientFooter.Match(entry):
			return fmt.Errorf("%s is not a folded stack; %s", rows.Excerpt(entry), foldedShape)
		}
	}
	return nil
}

func (f *foldedFile) add(text []byte, count int64) error {
	if count > math.MaxInt64-f.total {
		return errors.New("the counts add up to more than 64 bits hold")
	} else if count == 0 {
		return nil
	}
	if f.byText == nil {
		f.byText, f.byFrames = map[string]*foldedFrame{}, map[string]*foldedStack{}
	}
	var stack []*foldedFrame
	var key []byte
	for more := true; more; {
		var name []byte
		if name, text, more = cutFrame(text); len(stack) == rows.MaxFrames {
			return rows.ErrTooDeep
		}
		frame := f.byText[string(name)]
		if frame == nil {
			frame = parseFoldedFrame(foldedEscapes.Replace(string(name)))
			frame.id = len(f.byText)
			f.byText[string(name)] = frame
		}
		stack, key = append(stack, frame), binary.AppendUvarint(key, uint64(frame.id))
	}
	s := f.byFrames[string(key)]
	if s == nil {
		s = &foldedStack{frames: stack}
		f.byFrames[string(key)], f.stacks = s, append(f.stacks, s)
	}
	s.weight += count
	f.total += count
	return nil
}

// cutFrame cuts at the first semicolon that is not within a Rust array type, such as [u8; 32].
func cutFrame(text []byte) (frame, rest []byte, more bool) {
	open := 0
	for start := 0; ; {
		i := bytes.IndexByte(text[start:], ';')
		if i < 0 {
			return text, nil, false
		}
		piece := text[start : start+i]
		start += i + 1
		open += bytes.Count(piece, []byte("[")) - bytes.Count(piece, []byte("]"))
		if open <= 0 || !bytes.HasPrefix(text[start:], []byte(" ")) {
			return text[:start-1], text[start:], true
		}
	}
}

var (
	outerFunctions = []string{"__libc_start_main", "main", "ThreadPoolImpl::worker", "ThreadPoolImpl::ThreadFromThreadPool::worker", "Poco::ThreadImpl::runnableEntry"}
	innerFunctions = []string{"StackTrace::StackTrace", "DB::(anonymous namespace)::writeTraceInfo", "MemoryTracker::alloc", "MemoryTracker::allocImpl", "operator new", "malloc"}
)

// parseFoldedFrame reads a name, an address, symbol#place or place#symbol. A lambda's name has a # of its own.
func parseFoldedFrame(text string) *foldedFrame {
	f := &foldedFrame{symbol: strings.TrimSpace(text)}
	if before, after, ok := strings.Cut(f.symbol, "#"); ok {
		last := strings.LastIndexByte(f.symbol, '#')
		switch end := f.symbol[last+1:]; {
		case placePattern.MatchString(before):
			f.place, f.symbol = before, after
		case end == "" || placePattern.MatchString(end):
			f.symbol, f.place = f.symbol[:last], end
		case before == "":
			f.symbol = after
		}
	}
	if address, unnamed := shownAddress(f.symbol); unnamed {
		f.address, f.symbol = address, ""
	}
	switch short := frames.ShortName(f.symbol); {
	case rows.StartsThread(short) || slices.Contains(outerFunctions, short):
		f.end = 1
	case slices.Contains(innerFunctions, short):
		f.end = -1
	}
	return f
}

// shownAddress reads the name that profiles give a frame that has none.
func shownAddress(name string) (address uint64, unnamed bool) {
	digits, isHex := strings.CutPrefix(name, "0x")
	if address, err := strconv.ParseUint(digits, 16, 64); isHex && err == nil {
		return address, true
	}
	return 0, name == "[unknown]"
}

// leafFirst goes by where the functions known to be outermost or innermost
// stand. Without any, it goes by a profile's having far more leaves than roots.
func (f *foldedFile) leafFirst() bool {
	var forward, backward int
	firsts, lasts := map[*foldedFrame]bool{}, map[*foldedFrame]bool{}
	for _, s := range f.stacks {
		last, lean := len(s.frames)-1, 0
		for i, frame := range s.frames {
			lean += frame.end * (last - 2*i)
		}
		if lean > 0 {
			forward++
		} else if lean < 0 {
			backward++
		}
		firsts[s.frames[0]], lasts[s.frames[last]] = true, true
	}
	if forward+backward > 0 {
		return backward > 2*forward
	}
	return len(firsts) >= 20 && len(firsts) > 5*len(lasts)
}
