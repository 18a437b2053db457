package server

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
)

type addressKey struct {
	build   *build
	address uint64
}

// A storedName is an entry of the symbols and lines columns, and a stack in which it occurs.
type storedName struct {
	symbol, line string
	witness      uint64
}

// readStacks gives the events' stacks their frames and stored names.
func (r *reading) readStacks(ctx context.Context) error {
	names, err := r.readNames(ctx)
	if err != nil {
		return err
	}
	pending := map[uint64][]stackKey{}
	for key := range r.stacks {
		pending[key.hash] = append(pending[key.hash], key)
	}
	// Most addresses recur, and interning hashes their long names.
	type frameKey struct {
		addressKey
		interrupted bool
	}
	settled := map[frameKey]*chtrace.Frame{}
	frame := func(key stackKey, address uint64, interrupted bool) *chtrace.Frame {
		at := frameKey{addressKey{key.build, address}, interrupted}
		if f := settled[at]; f != nil {
			return f
		}
		candidates := names[at.addressKey]
		if len(candidates) == 1 {
			settled[at] = key.build.scope.Frame(address, interrupted, candidates[0].symbol, candidates[0].line)
			return settled[at]
		}
		// An address with several names lies in several runs. Each name goes
		// to its own stack, and from there to the rest of that run.
		var name storedName
		if i := slices.IndexFunc(candidates, func(n storedName) bool { return n.witness == key.hash }); i >= 0 {
			name = candidates[i]
		}
		return key.build.scope.Frame(address, interrupted, name.symbol, name.line)
	}

	var hash uint64
	var list string
	var addresses []uint64
	err = r.holders.query(ctx, r.statement("stacks", nil), []any{&hash, &list}, func() error {
		addresses = addresses[:0]
		for text := range strings.FieldsSeq(list) {
			address, err := strconv.ParseUint(text, 10, 64)
			if err != nil {
				return fmt.Errorf("reading an address of a stack: %w", err)
			}
			addresses = append(addresses, address)
		}
		for _, key := range pending[hash] {
			frames := make([]*chtrace.Frame, len(addresses))
			for i, address := range addresses {
				frames[i] = frame(key, address, key.sampled && i == 0)
			}
			r.stacks[key].Frames = frames
		}
		delete(pending, hash)
		return nil
	})
	if err == nil && len(pending) > 0 {
		return fmt.Errorf("%s went missing during the read: a replica stopped answering, or rows expired. Try again", human.Count(len(pending), "stack"))
	}
	return err
}

func (r *reading) readNames(ctx context.Context) (map[addressKey][]storedName, error) {
	names := map[addressKey][]storedName{}
	if !r.trace.has("symbols") {
		return names, nil
	}
	var buildHash, address uint64
	var name storedName
	return names, r.holders.query(ctx, r.statement("names", nil), []any{&buildHash, &name.witness, &address, &name.symbol, &name.line}, func() error {
		key := addressKey{r.builds[buildHash], address}
		names[key] = append(names[key], name)
		return nil
	})
}
