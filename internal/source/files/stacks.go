package files

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"strconv"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/intern"
	"github.com/chtrace/chtrace/internal/source/rows"
)

// stacks finds the stacks of one scope from their rows.
type stacks struct {
	table *intern.Table
	scope *intern.Scope
	seed  maphash.Seed
	// byText spares all but the first row of a stack the parsing of its arrays.
	// Names are most of a dump's bytes, so its key holds only their hashes.
	byText map[string]*chtrace.Stack
	// byFrames joins the spellings that different formats give one stack.
	byFrames map[string]*chtrace.Stack
	key      []byte
}

func newStacks(table *intern.Table, scope *intern.Scope) *stacks {
	return &stacks{
		table: table, scope: scope, seed: maphash.MakeSeed(),
		byText: map[string]*chtrace.Stack{}, byFrames: map[string]*chtrace.Stack{},
	}
}

// find returns the row's stack, or nil with the record's error set.
func (s *stacks) find(rec *record, c *columns, sampled bool) *chtrace.Stack {
	s.key = strconv.AppendBool(s.key[:0], sampled)
	s.key = binary.LittleEndian.AppendUint64(s.key, maphash.Bytes(s.seed, rec.raw(c.symbols)))
	s.key = binary.LittleEndian.AppendUint64(s.key, maphash.Bytes(s.seed, rec.raw(c.lines)))
	s.key = append(s.key, rec.raw(c.trace)...)
	if stack := s.byText[string(s.key)]; stack != nil {
		return stack
	}
	a := readArrays(rec, c, s.table)
	if rec.err != nil {
		return nil
	}
	stack := s.add(a, sampled)
	s.byText[string(s.key)] = stack
	return stack
}

func (s *stacks) add(a arrays, sampled bool) *chtrace.Stack {
	frames := make([]*chtrace.Frame, max(len(a.addresses), len(a.symbols), len(a.lines)))
	key := make([]byte, 0, 8*len(frames))
	for i := range frames {
		frames[i] = s.scope.Frame(at(a.addresses, i), sampled && i == 0, at(a.symbols, i), at(a.lines, i))
		key = binary.LittleEndian.AppendUint64(key, maphash.Comparable(s.seed, frames[i]))
	}
	stack := s.byFrames[string(key)]
	if stack == nil {
		stack = s.scope.NewStack(frames)
		s.byFrames[string(key)] = stack
	}
	return stack
}

// arrays holds a row's three columns about its stack. Those that are not empty have one length.
type arrays struct {
	addresses      []uint64
	symbols, lines []string
}

func readArrays(rec *record, c *columns, table *intern.Table) arrays {
	name := func(b []byte) (string, error) { return table.String(b), nil }
	depth := 0
	return arrays{
		addresses: readArray(rec, c.trace, &depth, parseAddress),
		symbols:   readArray(rec, c.symbols, &depth, name),
		lines:     readArray(rec, c.lines, &depth, name),
	}
}

// readArray requires an array to be empty or of the given depth, which the first one sets.
func readArray[T any](rec *record, c column, depth *int, parse func([]byte) (T, error)) []T {
	var values []T
	rec.elements(c, func(b []byte) error {
		if len(values) == rows.MaxFrames {
			return rows.ErrTooDeep
		}
		v, err := parse(b)
		values = append(values, v)
		return err
	})
	if *depth == 0 {
		*depth = len(values)
	} else if len(values) != 0 && len(values) != *depth {
		rec.fail(c, fmt.Errorf("its length is %d but the stack's is %d", len(values), *depth))
	}
	return values
}

func parseAddress(b []byte) (uint64, error) {
	address, err := strconv.ParseUint(string(b), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("an address is %w", errNumber)
	}
	return address, nil
}

func at[T any](values []T, i int) (v T) {
	if i < len(values) {
		v = values[i]
	}
	return v
}
