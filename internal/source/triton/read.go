// Package triton reads the trace files of the Triton inference server as requests.
//
// A file is one or more JSON arrays of entries. Each entry has a request's id and
// one fact about it, and the entries of different requests are interleaved.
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

var beginning = regexp.MustCompile(
	`^\s*(\[\s*\]\s*)*\[\s*\{[^{}\[]*"(model_name|model_version|timestamps|activity|tensor)"\s*:`)

// Begins reports whether text starts as a trace file does.
func Begins(head []byte) bool { return beginning.Match(head) }

// A File describes an input.
type File struct {
	Name string // becomes each request's File
	Host string
	// Selects says which ids are wanted. A request's children go with it.
	Selects func(id string) bool
}

// limits bound the memory that a file takes.
type limits struct {
	// entry bounds the bytes of one entry.
	entry int
	// tensorText bounds the printed values of one tensor. Once those of an array reach it too, no more are printed.
	tensorText int
}

var defaultLimits = limits{entry: 64 << 20, tensorText: 16 << 20}

// A reader gathers the entries of a file into requests.
type reader struct {
	File
	limits     limits
	place      *request.Place
	flaws      flaws
	earlierIDs map[uint64]bool // those of the records that were visited

	// These describe the current array.
	records    []*record
	byID       map[uint64][]*record // several where an id was reused
	tensorText int                  // the bytes of tensors' values so far
}

// Read visits the selected requests of a file in order of id, array by array.
// Errors other than visit's name the file.
func Read(in io.Reader, file File, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	return readWithin(in, file, defaultLimits, visit)
}

func readWithin(in io.Reader, file File, limits limits, visit func(*request.Request) error) ([]chtrace.Notice, error) {
	r := &reader{
		File:       file,
		limits:     limits,
		place:      &request.Place{Service: "triton", Host: file.Host},
		earlierIDs: map[uint64]bool{},
		byID:       map[uint64][]*record{},
	}
	if err := r.read(&scanner{in: in, maxEntry: limits.entry, names: map[string]string{}}, visit); err != nil {
		return nil, err
	}
	return r.flaws.notices(file.Name), nil
}

func (r *reader) read(s *scanner, visit func(*request.Request) error) error {
	var e entry
	var inArray, foundID bool
	for {
		token, err := s.next(&e)
		if err == errShort && !foundID {
			err = input.Cut(err)
		}
		switch {
		case err == io.EOF && !foundID:
			return errors.New(r.Name + " holds no Triton traces; " +
				"the server writes them when it stops, or as often as log-frequency says")
		case err == io.EOF:
			if inArray {
				r.flaws.add(unclosedArray, wholeFile)
			}
			return r.flush(visit)
		case err == errShort:
			r.flaws.add(cutShort, wholeFile)
			return r.flush(visit)
		case err != nil:
			return fmt.Errorf("%s, line %d: cannot read it as a Triton trace: %w", r.Name, s.line(), err)
		}

		if token == '{' {
			inArray = true
			if e.hasID {
				foundID = true
				r.add(&e)
			}
			continue
		}
		if token == '[' && inArray {
			r.flaws.add(unclosedArray, wholeFile)
		}
		inArray = token == '['
		if err := r.flush(visit); err != nil {
			return err
		}
	}
}

// add gives an entry to the latest record with its id, or to a new one.
func (r *reader) add(e *entry) {
	sameID := r.byID[e.id]
	if len(sameID) == 0 || sameID[len(sameID)-1].excludes(e) {
		const usualTimestamps = 12
		rec := &record{id: e.id, position: len(r.records), timestamps: make([]timestamp, 0, usualTimestamps)}
		r.records = append(r.records, rec)
		sameID = append(sameID, rec)
		r.byID[e.id] = sameID
	}
	rec := sameID[len(sameID)-1]
	rec.add(e)
	if e.tensor.activity != "" {
		r.addTensor(rec, &e.tensor)
	}
}

func (r *reader) addTensor(rec *record, t *tensor) {
	var text string
	var hasValues bool
	if r.tensorText < r.limits.tensorText {
		text, hasValues = t.values(r.limits.tensorText)
		r.tensorText += len(text)
	}
	if !hasValues {
		text = t.outline()
		r.report(noTensorValues, rec)
	}
	rec.tensors = append(rec.tensors, request.Attribute{Key: t.key(len(rec.tensors)), Value: text})
}

// flush visits the requests of the current array, and forgets them. Only at its end is a request known to be whole.
func (r *reader) flush(visit func(*request.Request) error) error {
	records := r.records
	if len(records) == 0 {
		return nil
	}
	slices.SortStableFunc(records, func(a, b *record) int { return cmp.Compare(a.id, b.id) })
	for _, rec := range records {
		if r.earlierIDs[rec.id] {
			r.report(reusedID, rec)
		}
		r.earlierIDs[rec.id] = true
		rec.parent = r.parentOf(rec)
		if rec.parent != nil {
			rec.parent.children = append(rec.parent.children, rec)
		}
	}
	r.records = nil
	r.byID = map[uint64][]*record{}
	r.tensorText = 0
	for i, rec := range records {
		records[i] = nil // so that it can be freed once it is visited
		if rec.parent != nil || !r.Selects(rec.idText()) {
			continue
		}
		if rec.end == 0 {
			r.report(noTimestamps, rec)
		} else if err := visit(r.request(rec)); err != nil {
			return err
		}
	}
	return nil
}

// parentOf returns the record of a child's parent id, or nil. If that id was reused, it is the one just
// before or just after the child in the file, whichever is nearer in time.
// A parent is always older, and so has a lower id, which rules out cycles.
func (r *reader) parentOf(child *record) *record {
	if child.parentID == 0 || child.parentID >= child.id {
		return nil
	}
	sameID := r.byID[child.parentID]
	after := sort.Search(len(sameID), func(i int) bool { return sameID[i].position > child.position })
	var nearest *record
	var nearestDistance int64
	for _, p := range sameID[max(after-1, 0):min(after+1, len(sameID))] {
		distance := max(p.start-child.start, child.start-p.end, 0)
		if p.end > 0 && (nearest == nil || distance < nearestDistance) {
			nearest = p
			nearestDistance = distance
		}
	}
	return nearest
}
