//go:build linux && slow

package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquet "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// limitsCap is the address space of each run, in KiB. Go reserves over 1 GiB of it before it allocates anything.
const limitsCap = 2800 << 10

type limitsCase struct{ name, input, want string }

// mustRefuse gives each input to the real program, under a cap on memory and time.
func mustRefuse(t *testing.T, command string, cases []limitsCase) {
	script := fmt.Sprintf(`ulimit -v %d && exec "$@"`, limitsCap)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newShellProcess(t, script, append(strings.Fields(command), "-i", savedAs(t, "input", c.input), "-o", "out")...)
			// Threads and their arenas count against the cap, however many cores there are.
			p.Env = append(p.Env, "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
			p.run(t).mustFail(t, c.want)
		})
	}
}

func gzippedText(s string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	io.WriteString(w, s)
	w.Close()
	return out.String()
}

func zstdFrame(s string) string { return string(zstd.EncodeTo(nil, []byte(s))) }

// zstdRepeat compresses some MiB of a unit, at the cost of one.
func zstdRepeat(unit string, mib int) string {
	return strings.Repeat(zstdFrame(strings.Repeat(unit, 1<<20/len(unit))), mib)
}

// zstdPadding is a skippable frame, which keeps what follows within the limit on expansion.
func zstdPadding(size int) string {
	return "\x50\x2a\x4d\x18" + le32(size) + strings.Repeat("\x00", size)
}

func le32(n int) string     { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }
func le64(n int) string     { return string(binary.LittleEndian.AppendUint64(nil, uint64(n))) }
func uvarint(n int) string  { return string(binary.AppendUvarint(nil, uint64(n))) }
func sized(s string) string { return uvarint(len(s)) + s }

func TestSlowLimitsOfDecompression(t *testing.T) {
	t.Parallel()
	const header, longLine = "trace\n[1]\n", "longer than the limit of 32 MiB"
	lz4Frame := func(s string) string {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		io.WriteString(w, s)
		w.Close()
		return out.String()
	}
	summed := func(s string) string { return s + le32(int(crc32.ChecksumIEEE([]byte(s)))) }
	ones := strings.Repeat("1", 1<<20)
	mustRefuse(t, "flamegraph --format folded", []limitsCase{
		{"a line of 2 GiB in gzip", gzippedText(header) + strings.Repeat(gzippedText(ones), 2<<10), longLine},
		{"a line of 2 GiB in lz4", lz4Frame(header) + strings.Repeat(lz4Frame(ones), 2<<10), longLine},
		{"a line of 16 GiB in zstd", zstdFrame(header) + zstdRepeat("1", 16<<10), longLine},
		{"16 GiB for a temporary copy", zstdFrame("PAR1") + zstdRepeat("\x00", 16<<10), "limit of 5000 times its size"},
		{"a zstd window of 2 GiB", "\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x", "window larger than the limit of 128 MiB"},
		{"an xz dictionary of 4 GiB", "\xfd7zXZ\x00" + summed("\x00\x01") + summed("\x02\x00\x21\x01\x27\x00\x00\x00"), "dictionary larger than the limit of 128 MiB"},
		{"an lz4 block of 2 GiB", lz4Frame(header)[:7] + le32(math.MaxInt32) + "x", "lz4 stream is damaged"},
		{"compression within compression", gzippedText(zstdRepeat("1", 16<<10)), "compressed twice"},
	})
}

func nativeBlock(rows int, name, typ, data string) string {
	return uvarint(1) + uvarint(rows) + sized(name) + sized(typ) + data
}

func TestSlowLimitsOfNative(t *testing.T) {
	t.Parallel()
	good := nativeBlock(1, "trace", "Array(UInt64)", le64(1)+le64(1))
	const keys = 1 << 20
	oneNameOften := le64(1) + le64(keys) + le64(1<<9) + le64(1) + sized(strings.Repeat("f", 1<<20)) + le64(keys) + strings.Repeat("\x00", keys)
	wideTuple := sized("c") + sized("Tuple("+strings.Repeat("Bool,", 12000)+"Bool)")
	mustRefuse(t, "flamegraph --format folded", []limitsCase{
		{"columns", good + uvarint(10_001) + uvarint(1), "the limit is 10000"},
		{"rows", good + nativeBlock(1<<40, "trace", "UInt8", ""), "the limit is 100000000"},
		{"rows that are not there", good + nativeBlock(100_000_000, "trace", "UInt128", "x"), "cut short"},
		{"a string", good + nativeBlock(1, "trace", "String", uvarint(32<<20+1)), "the limit is 33554432"},
		{"an array", good + nativeBlock(1, "trace", "Array(UInt64)", le64(1<<30)), "limit of 2 GiB"},
		{"nested types", good + nativeBlock(1, "trace", strings.Repeat("Array(", 1e5)+"UInt8"+strings.Repeat(")", 1e5), ""), "cannot be read"},
		{"long types", zstdFrame(good+uvarint(10_000)+uvarint(0)) + strings.Repeat(zstdFrame(wideTuple), 10_000), "names and types are longer than the limit of 1 MiB"},
		{"a row of 1 TiB from a dictionary", nativeBlock(1, "symbols", "Array(LowCardinality(String))", oneNameOften), "row is longer than the limit of 32 MiB"},
	})
}

func thriftOf(v any) string {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func parquetFooter(pages, footer string) string {
	return "PAR1" + pages + footer + le32(len(footer)) + "PAR1"
}

// parquetOf is a file of one row. Its columns are arrays of strings, and all have the same pages.
func parquetOf(columns int, codec parquet.CompressionCodec, pages string) string {
	footer := parquet.FileMetaData{NumRows: 1, RowGroups: []parquet.RowGroup{{NumRows: 1}},
		Schema: []parquet.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(columns))}}}
	for i := range columns {
		name := "symbols" + strings.Repeat("_", i)
		footer.Schema = append(footer.Schema, parquet.SchemaElement{Name: name, Type: thrift.New(parquet.ByteArray), RepetitionType: thrift.New(parquet.Repeated)})
		footer.RowGroups[0].Columns = append(footer.RowGroups[0].Columns, parquet.ColumnChunk{MetaData: parquet.ColumnMetaData{
			Type: parquet.ByteArray, PathInSchema: []string{name}, Codec: codec, DataPageOffset: 4, TotalCompressedSize: int64(len(pages))}})
	}
	return parquetFooter(pages, thriftOf(&footer))
}

func parquetPage(values, size int, enc parquet.Encoding, stored string) string {
	return thriftOf(&parquet.PageHeader{Type: parquet.DataPage, UncompressedPageSize: int32(size), CompressedPageSize: int32(len(stored)),
		DataPageHeader: thrift.New(parquet.DataPageHeader{NumValues: int32(values), Encoding: enc, DefinitionLevelEncoding: parquet.RLE, RepetitionLevelEncoding: parquet.RLE})}) + stored
}

func TestSlowLimitsOfParquet(t *testing.T) {
	t.Parallel()
	run := func(length int, value string) string { return uvarint(length<<1) + value }
	levels := func(runs string) string { return le32(len(runs)) + runs }
	oneRow := func(values int) string {
		return levels(run(1, "\x00")+run(values-1, "\x01")) + levels(run(values, "\x01"))
	}
	plain := func(values int, enc parquet.Encoding, data string) string {
		return parquetPage(values, len(data), enc, data)
	}
	name := le32(1<<20) + strings.Repeat("f", 1<<20)
	dictionary := thriftOf(&parquet.PageHeader{Type: parquet.DictionaryPage, UncompressedPageSize: int32(len(name)), CompressedPageSize: int32(len(name)),
		DictionaryPageHeader: thrift.New(parquet.DictionaryPageHeader{NumValues: 1})}) + name
	oneNameOften := func(n int) string {
		return dictionary + plain(n, parquet.RLEDictionary, oneRow(n)+"\x01"+run(n, "\x00"))
	}
	compressed := func(codec parquet.CompressionCodec, stored string) string {
		return parquetOf(1, codec, parquetPage(1, 100, parquet.Plain, stored))
	}
	const entries, wrongSize, fewValues, longRow = "claims more entries", "not have the size that it claims", "not have the values that it claims", "row is longer than the limit of 32 MiB"
	deep := parquet.FileMetaData{Schema: slices.Repeat([]parquet.SchemaElement{{Name: "a", NumChildren: thrift.New(int32(1))}}, 50_000)}

	good := savedAs(t, "good", parquetOf(1, parquet.Uncompressed, plain(1, parquet.Plain, oneRow(1)+le32(1)+"f")))
	got, err := newProcess(t, "flamegraph", "--format", "folded", "-o", "-", "-i", good).Output()
	if err != nil || string(got) != "f 1\n" {
		t.Fatalf("a file within the limits gives %q, %v", got, err)
	}
	mustRefuse(t, "flamegraph --format folded", []limitsCase{
		{"a footer of 4 GiB", "PAR1" + le32(math.MaxUint32) + "PAR1", "its footer claims"},
		{"a list in the footer", parquetFooter("", "\x29\xfc"+uvarint(math.MaxInt32)), entries},
		{"a string in the footer", parquetFooter("", "\x68"+uvarint(math.MaxInt32)), entries},
		{"nesting in the footer", parquetFooter("", strings.Repeat("\xfc", 16<<20)), entries},
		{"a deep schema", parquetFooter("", thriftOf(&deep)), "more columns than the limit of 4096"},
		{"a page of 2 GiB", parquetOf(1, parquet.Zstd, parquetPage(1, math.MaxInt32, parquet.Plain, "x")), "limit of 1 GiB"},
		{"a page of 500 MiB in a tiny file", parquetOf(1, parquet.Zstd, parquetPage(1, 500<<20, parquet.Plain, "x")), "limit of 5000 times its size"},
		{"two billion values", parquetOf(1, parquet.Uncompressed, plain(math.MaxInt32, parquet.Plain, oneRow(math.MaxInt32))), "limit of 1 GiB"},
		{"runs of two billion levels", parquetOf(1, parquet.Uncompressed, plain(1, parquet.Plain, levels(strings.Repeat(run(math.MaxInt32, "\x00"), 9))+levels(run(1, "\x01")))), fewValues},
		{"two billion deltas", parquetOf(1, parquet.Uncompressed, plain(1, parquet.DeltaLengthByteArray, oneRow(1)+uvarint(128)+uvarint(4)+uvarint(math.MaxInt32)+"\x00")), fewValues},
		{"a damaged lz4 page", compressed(parquet.Lz4Raw, "\x0f\xff\xff"), "cannot decompress"},
		{"a snappy page that claims 4 GiB", compressed(parquet.Snappy, uvarint(math.MaxUint32)), wrongSize},
		{"a zstd page that holds 16 GiB", compressed(parquet.Zstd, zstdRepeat("x", 16<<10)), "cannot decompress"},
		{"a gzip page that holds 2 GiB", compressed(parquet.Gzip, strings.Repeat(gzippedText(strings.Repeat("x", 1<<20)), 2<<10)), wrongSize},
		{"a row of 1 TiB from a dictionary", parquetOf(1, parquet.Uncompressed, oneNameOften(1<<20)), longRow},
		{"a row of 200 long arrays", parquetOf(200, parquet.Uncompressed, oneNameOften(20)), longRow},
	})
}

func TestSlowLimitsOfBundles(t *testing.T) {
	t.Parallel()
	good := contentOf(t, fixture("bundle-v1-whole.chtrace"))
	// with is the good bundle with one member added or replaced.
	with := func(member zip.FileHeader, content string) string {
		old, err := zip.NewReader(bytes.NewReader(good), int64(len(good)))
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		z := zip.NewWriter(&out)
		for _, f := range old.File {
			if f.Name != member.Name {
				z.Copy(f)
			}
		}
		create := z.CreateHeader
		if member.UncompressedSize64 > 0 {
			create = z.CreateRaw
		}
		w, _ := create(&member)
		io.WriteString(w, content)
		z.Close()
		return out.String()
	}
	table := func(name, content string) string { return with(zip.FileHeader{Name: name + ".native.zst"}, content) }
	manifest := func(text string) string { return with(zip.FileHeader{Name: "manifest.json"}, text) }
	hugeBlock := zstdFrame(nativeBlock(100_000_000, "zeros", "UInt128", "")) + zstdRepeat("\x00", 2<<10)
	deepStack := uvarint(3) + uvarint(1) + sized("stack_index") + sized("UInt32") + le32(0) + sized("run_index") + sized("UInt32") + le32(0) +
		sized("frames") + sized("Array(UInt32)") + le64(4097) + strings.Repeat(le32(0), 4097)
	const tooLarge = "decompresses to more than the limit"
	mustRefuse(t, "dump --format bundle", []limitsCase{
		{"a name that leads up", with(zip.FileHeader{Name: "../out"}, "x"), "leads outside"},
		{"an absolute name", with(zip.FileHeader{Name: "/out"}, "x"), "leads outside"},
		{"a long manifest", manifest(strings.Repeat(" ", 4<<20+1)), "limit of 4 MiB"},
		{"a manifest that hides its size", with(zip.FileHeader{Name: "manifest.json", UncompressedSize64: 2, CompressedSize64: 5 << 20}, strings.Repeat(" ", 5<<20)), "damaged, in manifest.json"},
		{"a deep manifest", manifest(strings.Repeat("[", 1<<20)), "exceeded max depth"},
		{"a count that lies", manifest(`{"format":"chtrace","version":1,"rows":{"runs":9000000000000000000}}`), "rows that the manifest states"},
		{"a newer version", manifest(`{"format":"chtrace","version":2}`), "Upgrade chtrace"},
		{"a table that expands", table("frames", zstdFrame(nativeBlock(200<<17, "zeros", "UInt64", ""))+zstdRepeat("\x00", 200)), tooLarge},
		{"a block of rows that expands", table("trace_log", hugeBlock), tooLarge},
		{"a zstd window of 2 GiB", table("runs", "\x28\xb5\x2f\xfd\x00\xa8\x09\x00\x00x"), "window size exceeded"},
		{"a deep stack", table("stacks", zstdFrame(deepStack)), "limit of 4096"},
	})
}

// pprofStart is a sample type, by which a profile is recognised.
const pprofStart = "\x0a\x04\x08\x01\x10\x02"

func TestSlowLimitsOfPprof(t *testing.T) {
	t.Parallel()
	mustRefuse(t, "flamegraph --format folded", []limitsCase{
		{"a profile of 4 GiB", zstdPadding(1<<20) + zstdFrame(pprofStart) + zstdRepeat("\x12\x00", 4<<10), "limit of 256 MiB"},
		{"fifty million empty samples", zstdFrame(pprofStart) + zstdRepeat("\x12\x00", 100), "limit of 10 million"},
		{"a deep stack", pprofStart + "\x12" + sized("\x0a"+sized(strings.Repeat("\x01", 4097))+"\x10\x01") + "\x22\x02\x08\x01" + "\x32\x00\x32\x03cpu\x32\x01s", "limit of 4096"},
		{"a sample that claims 1 TiB", pprofStart + "\x12" + uvarint(1<<40), "cut short or damaged"},
	})
}

func TestSlowLimitsOfTritonAndOTLP(t *testing.T) {
	t.Parallel()
	const triton, otlp = `[{"id":1,"model_name":"m"},{"id":1,`, `{"resourceSpans":[{"scopeSpans":[{"spans":[`
	endless := func(start, unit string) string {
		return zstdPadding(1<<20) + zstdFrame(start) + zstdRepeat(unit, 4<<10)
	}
	const longEntry, largeBatch = "entry is longer than the limit of 64 MiB", "larger than the limit of 128 MiB or 4 million values"
	mustRefuse(t, "timeline --format pftrace", []limitsCase{
		{"a Triton string", endless(triton+`"model_name":"`, "x"), longEntry},
		{"a Triton number", endless(triton+`"parent_id":`, "1"), longEntry},
		{"a Triton tensor", endless(triton+`"tensor":{"data":"`, "1,"), longEntry},
		{"Triton nesting", endless(triton+`"other":`, "["), "exceeded max depth"},
		{"an OTLP string", endless(otlp+`{"name":"`, "x"), largeBatch},
		{"empty OTLP spans", zstdFrame(otlp) + zstdRepeat("{},", 100) + zstdFrame("{}]}]}]}"), largeBatch},
		{"OTLP nesting", endless(otlp+`{"attributes":[{"value":`, `{"arrayValue":{"values":[`), "exceeded max depth"},
	})
}
