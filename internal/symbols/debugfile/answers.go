package debugfile

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chtrace/chtrace/internal/core/frames"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/symbols/cache"
	"github.com/chtrace/chtrace/symbolize"
)

func stamp(info os.FileInfo) string { return fmt.Sprint(info.Size(), info.ModTime().UnixNano()) }

// program tells this program from its other versions, whose reader or demangler may answer differently.
var program = sync.OnceValue(func() string {
	path, _ := os.Executable() // Stat fails in turn
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return stamp(info)
})

// table names a table of answers about this build. The store is nil if they cannot be kept.
func (b *Build) table(subject string) (*cache.Store, string) {
	if b.ID == "" || program() == "" {
		return nil, ""
	}
	return b.finder.store(), fmt.Sprintln(program(), b.ID, subject)
}

// tableOf keeps each file's answers apart, so that those of a poor or damaged file never hide a better one's.
func (b *Build) tableOf(f *file) (*cache.Store, string) {
	return b.table(fmt.Sprintln(f.grade, stamp(f.info)))
}

func (b *Build) lookupIn(ctx context.Context, f *file, addresses []uint64) ([][]symbolize.Frame, error) {
	if len(addresses) == 0 {
		return nil, nil
	}
	lookup := func(addresses []uint64) ([][]symbolize.Frame, error) {
		reader, err := b.open(f)
		if err != nil {
			return nil, err
		}
		return reader.Lookup(ctx, addresses)
	}
	store, table := b.tableOf(f)
	if store == nil {
		return lookup(addresses)
	}
	keys := make([]string, len(addresses))
	for i, address := range addresses {
		keys[i] = strconv.FormatUint(address, 16)
	}
	values, err := store.Answers(table, keys, func(missing []int) ([]string, error) {
		wanted := make([]uint64, len(missing))
		for n, i := range missing {
			wanted[n] = addresses[i]
		}
		found, err := lookup(wanted)
		values := make([]string, len(found))
		for n, frames := range found {
			values[n] = encodeFrames(frames)
		}
		return values, err
	})
	found := make([][]symbolize.Frame, len(values))
	for i, value := range values {
		found[i] = decodeFrames(value)
	}
	return found, err
}

// encodeFrames ends each field with a zero byte, which no string of an ELF file can hold.
func encodeFrames(frames []symbolize.Frame) string {
	fields := make([]string, 0, 3*len(frames)+1)
	for _, frame := range frames {
		fields = append(fields, frame.Function, frame.File, strconv.Itoa(frame.Line))
	}
	return strings.Join(append(fields, ""), "\x00")
}

func decodeFrames(value string) (frames []symbolize.Frame) {
	for fields := strings.Split(value, "\x00"); len(fields) > 3; fields = fields[3:] {
		line, _ := strconv.Atoi(fields[2]) // the cache has checked the value
		frames = append(frames, symbolize.Frame{Function: fields[0], File: fields[1], Line: line})
	}
	return frames
}

// ReturnAddresses is [symbolize.File.ReturnAddresses] of the best file, through the cache.
func (b *Build) ReturnAddresses(ctx context.Context) ([]uint64, error) {
	sources, err := b.sources(ctx)
	if err != nil {
		return nil, err
	}
	defer progress.Step(ctx, "Reading the call sites of "+filepath.Base(sources[0].name), nil)()
	store, table := b.tableOf(sources[0])
	values, err := store.Answers(table, []string{"return addresses"}, func([]int) ([]string, error) {
		reader, err := b.open(sources[0])
		if err != nil {
			return nil, err
		}
		addresses, err := reader.ReturnAddresses(ctx)
		if err != nil {
			return nil, err
		}
		data, err := binary.Append(nil, binary.LittleEndian, addresses)
		return []string{string(data)}, err
	})
	if err != nil {
		return nil, err
	}
	addresses := make([]uint64, len(values[0])/8)
	_, err = binary.Decode([]byte(values[0]), binary.LittleEndian, addresses)
	return addresses, err
}

// noteUnsupported says so if a file has DWARF that cannot be read. Finding out means decompressing it.
func (b *Build) noteUnsupported(ctx context.Context, f *file) error {
	store, table := b.tableOf(f)
	values, err := store.Answers(table, []string{"unsupported"}, func([]int) ([]string, error) {
		reader, err := b.open(f)
		if err != nil {
			return nil, err
		}
		reason, err := reader.Unsupported(ctx)
		return []string{reason}, err
	})
	if err == nil && values[0] != "" {
		b.finder.note(notice.DebugFileUnsupported, "Frames from %s may lack names, lines or inlined calls: %s.", f.name, values[0])
	}
	return err
}

// FullNames returns [frames.FullName] of each function in a result of Lookup. Demangling costs more
// than the look-up, so it is done once per name, on every processor, and through the cache.
func (b *Build) FullNames(ctx context.Context, found [][]symbolize.Frame) (map[string]string, error) {
	names := map[string]string{}
	var symbols []string
	for _, chain := range found {
		for _, frame := range chain {
			if _, seen := names[frame.Function]; !seen {
				names[frame.Function] = ""
				symbols = append(symbols, frame.Function)
			}
		}
	}
	defer progress.Step(ctx, "Demangling "+human.Count(len(symbols), "name"), nil)()
	store, table := b.table("full names")
	values, err := store.Answers(table, symbols, func(missing []int) ([]string, error) {
		values := make([]string, len(missing))
		var next atomic.Int64
		var workers sync.WaitGroup
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for n := next.Add(1) - 1; n < int64(len(missing)) && ctx.Err() == nil; n = next.Add(1) - 1 {
					values[n] = frames.FullName(symbols[missing[n]])
				}
			})
		}
		workers.Wait()
		return values, ctx.Err()
	})
	for i, value := range values {
		names[symbols[i]] = value
	}
	return names, err
}
