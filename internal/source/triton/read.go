// Package triton reads the trace files of the Triton inference server as
// requests, and summarizes them in the layout of its trace_summary.py.
package triton

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/request"
)

var beginning = regexp.MustCompile(`^\s*(\[\s*\]\s*)*\[\s*\{[^{}\[]*"(model_name|model_version|timestamps|activity|tensor)"\s*:`)

// Begins reports whether text starts as a trace file does.
func Begins(head []byte) bool { return beginning.Match(head) }

// A record gathers the fragments of one traced request.
type record struct {
	id, parentID              uint64
	header                    bool
	model, version, requestID string
	stamps                    []stamp
	start, end                int64 // of the stamps; 0 without any
	tensors                   []request.Attribute
	position                  int // among the records of its array
	parent                    *record
	children                  []*record
}

// first returns the first time of a name that the file has, or -1.
func (r *record) first(name string) int64 {
	for _, s := range r.stamps {
		if s.name == name {
			return s.ns
		}
	}
	return -1
}

// excludes reports whether a fragment with the record's id must be of another request.
func (r *record) excludes(f *fragment) bool {
	for _, s := range f.stamps {
		switch s.name {
		case recvStart, waitStart:
			if end := r.first(requestEnd); r.first(recvStart) >= 0 || r.first(waitStart) >= 0 || r.parentID != 0 || end > 0 && s.ns > end {
				return true
			}
		case requestStart:
			if r.first(requestStart) >= 0 {
				return true
			}
		}
	}
	return f.header && r.header
}

// addStamps leaves gRPC's idle wait, and stamps that were never taken, out of the record's start and end.
func (r *record) addStamps(stamps []stamp) {
	r.stamps = append(r.stamps, stamps...)
	for _, s := range stamps {
		if s.ns > 0 && s.name != waitStart {
			r.start, r.end = min(cmp.Or(r.start, s.ns), s.ns), max(r.end, s.ns)
		}
	}
}

// A File names an input.
type File struct {
	Name string // becomes each request's File
	Host string
	// Selects says which ids are wanted. A request's children go with it.
	Selects func(id string) bool
}

type reader struct {
	File
	place      *request.Place
	records    []*record
	byID       map[uint64][]*record
	earlier    map[uint64]bool // the ids of the arrays before this one
	tensorText int
	doubts     doubts
}

// Read visits the selected requests of a file in order of id, array by array.
// Errors other than visit's name the file.
func Read(in io.Reader, file File, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	r := &reader{
		File: file, place: &request.Place{Service: "triton", Host: file.Host},
		byID: map[uint64][]*record{}, earlier: map[uint64]bool{},
	}
	s := &scanner{in: in, names: map[string]string{}}
	var f fragment
	open, found := false, false
	for {
		token, err := s.next(&f)
		if err == errShort && !found {
			err = input.Cut(err)
		}
		switch {
		case err == io.EOF && !found:
			return nil, errors.New(file.Name + " holds no Triton traces; the server writes them when it stops, or as often as log-frequency says")
		case err != nil && err != io.EOF && err != errShort:
			return nil, fmt.Errorf("%s, line %d: cannot read it as a Triton trace: %w", file.Name, s.line(), err)
		case err == errShort:
			r.doubts.add(cut, "")
		case err == nil && token == '{':
			open, found = true, found || f.hasID
			r.add(&f)
			continue
		case open && token != ']':
			r.doubts.add(unclosed, "")
		}
		open = token == '['
		if err := r.flush(visit); err != nil {
			return nil, err
		}
		if err != nil {
			return r.doubts.notices(file.Name), nil
		}
	}
}

// maxTensorText bounds the memory that the values of an array's tensors take.
const maxTensorText = 16 << 20

func (r *reader) add(f *fragment) {
	if !f.hasID {
		return
	}
	same := r.byID[f.id]
	if len(same) == 0 || same[len(same)-1].excludes(f) {
		rec := &record{id: f.id, position: len(r.records), stamps: make([]stamp, 0, 12)}
		same, r.records = append(same, rec), append(r.records, rec)
		r.byID[f.id] = same
	}
	rec := same[len(same)-1]
	if f.header {
		rec.header, rec.model, rec.version, rec.requestID = true, f.model, f.version, f.requestID
	}
	rec.parentID = cmp.Or(f.parent, rec.parentID)
	rec.addStamps(f.stamps)
	if t := &f.tensor; t.activity != "" {
		text, ok := "", false
		if r.tensorText < maxTensorText {
			text, ok = t.values()
			r.tensorText += len(text)
		}
		if !ok {
			text = t.outline()
			r.doubt(noValues, rec)
		}
		rec.tensors = append(rec.tensors, request.Attribute{Key: t.key(len(rec.tensors)), Value: text})
	}
}

// flush visits the requests of an array. Only at its end is a request known to be whole.
func (r *reader) flush(visit func(*request.Request) error) error {
	records := r.records
	if len(records) == 0 {
		return nil
	}
	slices.SortStableFunc(records, func(a, b *record) int { return cmp.Compare(a.id, b.id) })
	for _, rec := range records {
		if r.earlier[rec.id] {
			r.doubt(reused, rec)
		}
		r.earlier[rec.id] = true
		if rec.parent = r.parentOf(rec); rec.parent != nil {
			rec.parent.children = append(rec.parent.children, rec)
		}
	}
	r.records, r.byID, r.tensorText = nil, map[uint64][]*record{}, 0
	for i, rec := range records {
		records[i] = nil
		if rec.parent != nil || !r.Selects(rec.label()) {
			continue
		}
		if rec.end == 0 {
			r.doubt(stampless, rec)
		} else if err := visit(r.request(rec)); err != nil {
			return err
		}
	}
	return nil
}

// parentOf returns the record of a parent id. Where the id is reused, that is
// the neighbour in the file that is nearer in time. A parent is always older,
// and so has a lower id, which rules out cycles.
func (r *reader) parentOf(child *record) (parent *record) {
	if child.parentID == 0 || child.parentID >= child.id {
		return nil
	}
	same := r.byID[child.parentID]
	after := sort.Search(len(same), func(i int) bool { return same[i].position > child.position })
	var nearest int64
	for _, p := range same[max(after-1, 0):min(after+1, len(same))] {
		if away := max(p.start-child.start, child.start-p.end, 0); p.end > 0 && (parent == nil || away < nearest) {
			parent, nearest = p, away
		}
	}
	return parent
}
