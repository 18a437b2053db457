package symbolize

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "binary")
	must(0, os.WriteFile(path, data, 0o600))
	return path
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	whole := fixture("gcc5-pie.elf")
	for _, tt := range []struct{ name, path, want string }{
		{"empty", save(t, nil), "not an ELF file"},
		{"script", save(t, []byte("#!/bin/sh\n")), "not an ELF file"},
		{"Mach-O", save(t, []byte("\xcf\xfa\xed\xfe\x0c\x00\x00\x01")), "Mach-O"},
		{"cut in the header", save(t, whole[:20]), "cut short"},
		{"cut in the middle", save(t, whole[:len(whole)/2]), "cut short"},
		{"cut by one byte", save(t, whole[:len(whole)-1]), "cut short"},
		{"directory", t.TempDir(), "not a regular file"},
	} {
		if _, err := Open(tt.path); err == nil || !strings.Contains(err.Error(), tt.want) || !strings.Contains(err.Error(), tt.path) {
			t.Errorf("%s: got %v, want %q and the path", tt.name, err, tt.want)
		}
	}
}

func TestAFileCutWhileOpenGivesAnError(t *testing.T) {
	t.Parallel()
	whole := fixture("gcc5-pie.elf")
	addresses, _ := llvm("gcc5-pie")
	for _, size := range []int{0, len(whole) / 2, len(whole) - 1} {
		for _, warm := range []bool{false, true} {
			path := save(t, whole)
			f := must(Open(path))
			if warm {
				must(f.Lookup(t.Context(), addresses))
			}
			must(0, os.Truncate(path, int64(size)))
			for range 2 {
				if _, err := f.Lookup(t.Context(), addresses); !errors.Is(err, errChanged) {
					t.Errorf("cut to %d: got %v", size, err)
				}
			}
			f.Close()
		}
	}
}

func TestAClosedFileGivesAnError(t *testing.T) {
	t.Parallel()
	f := open(t, "gcc5-pie")
	f.Close()
	if _, err := f.Lookup(t.Context(), []uint64{1}); !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestAFalseUncompressedSizeIsRefused(t *testing.T) {
	for _, name := range []string{"zlib", "zstd"} {
		for size, want := range map[uint64]string{1: "does not decompress", 1 << 19: "does not decompress", 1 << 40: "past the limit", 1<<64 - 1: "past the limit"} {
			data := fixture(name + ".elf")
			binary.LittleEndian.PutUint64(data[readELF(t, name).Section(".debug_info").Offset+8:], size)
			if err := exercise(t, data); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, %d: got %v", name, size, err)
			}
		}
	}
}

// The units are moved behind a 5 GiB type unit, which is a hole in the file.
func TestUnitsPastFourGiBAreRead(t *testing.T) {
	t.Parallel()
	const name, hole = "clang5-dwarf64", 5 << 30
	le, data, e := binary.LittleEndian, fixture(name+".elf"), readELF(t, name)
	info, end := must(e.Section(".debug_info").Data()), len(data)
	for i, s := range e.Sections {
		switch header := data[int(le.Uint64(data[0x28:]))+64*i:]; s.Name {
		case ".debug_info":
			le.PutUint64(header[24:], uint64(end))
			le.PutUint64(header[32:], hole+s.Size)
		case ".debug_aranges":
			for set := data[s.Offset:][:s.Size]; len(set) > 0; set = set[12+le.Uint64(set[4:]):] {
				le.PutUint64(set[14:], le.Uint64(set[14:])+hole)
			}
		}
	}
	data = append(le.AppendUint64(le.AppendUint32(data, 0xffffffff), hole-12), 5, 0, 2, 8)
	path := save(t, data)
	file := must(os.OpenFile(path, os.O_WRONLY, 0))
	must(file.WriteAt(info, int64(end)+hole))
	must(0, file.Close())
	f := must(Open(path))
	defer f.Close()
	if addresses, want := llvm(name); !reflect.DeepEqual(must(f.Lookup(t.Context(), addresses)), want) {
		t.Error("the answers differ from those of the small file")
	}
}

// exercise reads an image in every way, and fails the test on a huge allocation.
// It measures the whole process, so its callers are not parallel.
func exercise(t *testing.T, data []byte) error {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	defer func() {
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > 256<<20 {
			t.Errorf("%d bytes of input took %d of memory", len(data), n)
		}
	}()
	// A folder for each of some thousand images would take longer than reading them.
	file := must(os.CreateTemp("", "chtrace-test-"))
	defer os.Remove(file.Name())
	must(file.Write(data))
	must(0, file.Close())
	f, err := Open(file.Name())
	if err != nil {
		return err
	}
	defer f.Close()
	var addresses []uint64
	for _, base := range []uint64{0, 0x200000, 0x400000} {
		for offset := uint64(0); offset < 0x3000; offset += 41 {
			addresses = append(addresses, base+offset)
		}
	}
	_, lookup := f.Lookup(t.Context(), addresses)
	_, returns := f.ReturnAddresses(t.Context())
	_, unsupported := f.Unsupported(t.Context())
	return errors.Join(lookup, returns, unsupported)
}

func TestRandomDamageNeverPanics(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for _, path := range must(filepath.Glob(fixtures + "/*.elf")) {
		for range 60 {
			data := must(os.ReadFile(path))
			for range 1 + random.IntN(20) {
				data[random.IntN(len(data))] = []byte{0, 0x80, 0xff, byte(random.Uint32())}[random.IntN(4)]
			}
			if exercise(t, data) != nil {
				refused++
			}
		}
	}
	if refused < 200 {
		t.Errorf("only %d damaged files were refused", refused)
	}
}

// FuzzPatchedFixture overwrites parts of a fixture. Unlike inserting bytes,
// that leaves the offsets valid, and so reaches the parsers behind them.
func FuzzPatchedFixture(f *testing.F) {
	var images [][]byte
	for i, path := range must(filepath.Glob(fixtures + "/*.elf")) {
		images = append(images, must(os.ReadFile(path)))
		f.Add(uint8(i), []byte{0x00, 0x20, 0xff, 0x10, 0x30, 0x80})
	}
	f.Fuzz(func(t *testing.T, which uint8, patches []byte) {
		data := append([]byte(nil), images[int(which)%len(images)]...)
		for ; len(patches) >= 3; patches = patches[3:] {
			data[int(binary.LittleEndian.Uint16(patches))%len(data)] = patches[2]
		}
		_ = exercise(t, data)
	})
}

func TestACancelledInflationIsTriedAgain(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f := open(t, "zlib")
	if _, err := f.dwarf(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if d, err := f.dwarf(t.Context()); err != nil || len(d.units) == 0 {
		t.Errorf("afterwards: %v", err)
	}
}

func TestOldCompressedSectionsAreNotPassedOverSilently(t *testing.T) {
	t.Parallel()
	// The longer name spills into the next.
	data := bytes.Replace(fixture("gcc5-pie.elf"), []byte(".debug_info\x00.d"), []byte(".zdebug_info\x00d"), 1)
	f := must(Open(save(t, data)))
	defer f.Close()
	if reason := must(f.Unsupported(t.Context())); !strings.Contains(reason, ".zdebug") {
		t.Errorf("got %q", reason)
	}
}
