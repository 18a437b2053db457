//go:build unix && slow

package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// zstdThenZeros is a zstd stream of some text and then so many MiB of zeros.
func zstdThenZeros(t *testing.T, text string, mebibytes int) []byte {
	w, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	return append(w.EncodeAll([]byte(text), nil), bytes.Repeat(w.EncodeAll(make([]byte, 1<<20), nil), mebibytes)...)
}

// xzZeros is an xz stream of so many MiB of zeros.
func xzZeros(t *testing.T, mebibytes int) []byte {
	var one bytes.Buffer
	w, err := xz.WriterConfig{DictCap: 1 << 16}.NewWriter(&one)
	if err != nil {
		t.Fatal(err)
	}
	w.Write(make([]byte, 1<<20))
	w.Close()
	return bytes.Repeat(one.Bytes(), mebibytes)
}

// An elfPart is a section of a made-up file.
type elfPart struct {
	name  string
	kind  elf.SectionType
	flags elf.SectionFlag
	data  []byte
}

func compressedPart(name string, kind elf.SectionType, size uint64, stream []byte) elfPart {
	header, _ := binary.Append(nil, binary.LittleEndian, elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: size})
	return elfPart{name, kind, elf.SHF_COMPRESSED, append(header, stream...)}
}

// madeUpELF lays out sections. The first holds their names; if it has data, they all share its first name.
func madeUpELF(names elfPart, parts ...elfPart) []byte {
	parts = append([]elfPart{names}, parts...)
	headers := make([]elf.Section64, 1+len(parts))
	for i := range parts {
		if names.data == nil {
			headers[i+1].Name = uint32(len(parts[0].data))
			parts[0].data = append(parts[0].data, parts[i].name+"\x00"...)
		}
	}
	file := make([]byte, 64)
	for i, p := range parts {
		headers[i+1] = elf.Section64{Name: headers[i+1].Name, Type: uint32(p.kind), Flags: uint64(p.flags), Off: uint64(len(file)), Size: uint64(len(p.data))}
		file = append(file, p.data...)
	}
	binary.Encode(file, binary.LittleEndian, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_DYN), Version: 1,
		Shoff: uint64(len(file)), Shentsize: 64, Shnum: uint16(len(headers)), Shstrndx: 1})
	file, _ = binary.Append(file, binary.LittleEndian, headers)
	return file
}

func TestSlowADebugFilePastALimitIsRefusedUnderACap(t *testing.T) {
	t.Parallel()
	const past = "past the limit"
	names, gigabytes := elfPart{kind: elf.SHT_STRTAB}, zstdThenZeros(t, "", 4096)
	// Padding makes the stated size one that deflate could reach.
	padded := append(slices.Clone(gigabytes), make([]byte, 4<<20)...)
	member := func(size int64) string {
		var b strings.Builder
		tar.NewWriter(&b).WriteHeader(&tar.Header{Name: "huge", Size: size})
		return b.String() + elf.ELFMAG
	}
	var crowd []tar.Header
	for i := range 10_001 {
		crowd = append(crowd, tar.Header{Name: fmt.Sprint(i)})
	}
	for name, c := range map[string]struct {
		file []byte
		want string
	}{
		"a huge member":          {zstdThenZeros(t, member(4<<30), 4097), past},
		"zeros after the last":   {zstdThenZeros(t, debugTar(t, nil), 4096), past},
		"too many members":       {[]byte(debugTar(t, []byte(elf.ELFMAG), crowd...)), past},
		"a huge section":         {madeUpELF(names, compressedPart(".debug_info", elf.SHT_PROGBITS, 4<<30, padded)), past},
		"a huge symbol table":    {madeUpELF(names, compressedPart(".symtab", elf.SHT_SYMTAB, 4<<30, padded)), past},
		"more than it claims":    {madeUpELF(names, compressedPart(".debug_info", elf.SHT_PROGBITS, 1<<20, gigabytes)), "not the stated one"},
		"huge section names":     {madeUpELF(compressedPart("", elf.SHT_STRTAB, 4<<30, gigabytes)), "names are compressed"},
		"one long name for many": {madeUpELF(elfPart{kind: elf.SHT_STRTAB, data: []byte(strings.Repeat("n", 1<<20) + "\x00")}, make([]elfPart, 4096)...), past},
		"a huge MiniDebugInfo":   {madeUpELF(names, elfPart{".gnu_debugdata", elf.SHT_PROGBITS, 0, xzZeros(t, 1024)}), past},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cache := t.TempDir()
			p := cappedLookup(t, cache, "ulimit -f 200000;", "--binary", savedAs(t, "input", string(c.file)))
			p.run(t).mustFail(t, c.want)
			if cacheEntries(cache, "*") != nil {
				t.Errorf("left %q", cacheEntries(cache, "*"))
			}
		})
	}
}

func TestSlowAddr2lineTakesStdinUpToItsLimitUnderACap(t *testing.T) {
	t.Parallel()
	// The traces of many rows repeat few addresses.
	address := fmt.Sprintf("%d,", inlinedAddress(t))
	for size, want := range map[int]int{32 << 20: 0, 65 << 20: failed} {
		p := newShellProcess(t, `ulimit -d 1000000; ulimit -t 60; exec "$@"`, "addr2line", "--binary", debugProgram)
		p.Stdin = strings.NewReader(strings.Repeat(address, size/len(address)))
		p.run(t)
		if p.ProcessState.ExitCode() != want || strings.Contains(p.stderr.String(), "64 MiB") != (want == failed) {
			t.Errorf("%d bytes: %v, %.200s", size, p.ProcessState, &p.stderr)
		}
	}
}
