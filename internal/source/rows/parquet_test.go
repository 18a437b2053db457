package rows

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	schema "github.com/parquet-go/parquet-go/format"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// parquetAsTSV reads up to some thousands of rows.
func parquetAsTSV(file []byte) (string, error) {
	rows, err := readParquet(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), defaultMaxRow)
	var text []byte
	var row Row
	for n := 0; err == nil && n < 5000 && len(text) < 1<<20; n++ {
		if err = rows.next(&row); err == nil {
			text = append(append(text, bytes.Join(row.Fields, []byte{'\t'})...), '\n')
		}
	}
	if err == io.EOF {
		err = nil
	}
	return string(text), err
}

func TestParquetOfTheEngineIsReadAsItsTSV(t *testing.T) {
	t.Parallel()
	const query = `SELECT range(number % 5)::Array(UInt64) AS trace, arrayMap(x -> toString(x * number), trace) AS symbols,
		if(number % 3, NULL, -number) AS maybe, number % 7 = 0 AS flag, map('k', [number]) AS m, (number / 4, 'it''s') AS pair,
		toFixedString(toString(number % 10), 1) AS fixed, []::Array(String) AS none FROM numbers(3000)`
	dir := t.TempDir()
	settings := []string{"max_dictionary_size=0", "max_dictionary_size=2000", "row_group_size=700"}
	for _, codec := range []string{"none", "snappy", "lz4", "zstd", "gzip", "brotli"} {
		settings = append(settings, "compression_method='"+codec+"'")
	}
	script := query + ";"
	for i, setting := range settings {
		script += fmt.Sprintf("%s INTO OUTFILE '%s/%d' FORMAT Parquet SETTINGS output_format_parquet_data_page_size=500, output_format_parquet_batch_size=100, output_format_parquet_%s;", query, dir, i, setting)
	}
	want := string(testcluster.Local(t, "--query", script))
	for i, setting := range settings {
		file, err := os.ReadFile(fmt.Sprint(dir, "/", i))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := parquetAsTSV(file); got != want || err != nil {
			t.Errorf("%s: got %v and\n%.400s\nwant\n%.400s", setting, err, got, want)
		}
	}
}

// libraryParquets returns small files with the page versions and encodings of other writers, and their rows.
func libraryParquets(t testing.TB) (files [][]byte, want string) {
	type row struct {
		Trace   []uint64 `parquet:"trace,list"`
		Symbols []string `parquet:"symbols,dict"`
		Size    int64    `parquet:"size,delta"`
		ID      *string  `parquet:"query_id,optional"`
		Flag    bool     `parquet:"flag"`
		Share   float64  `parquet:"share,split"`
	}
	rows := slices.Repeat([]row{{[]uint64{1, 1 << 63}, []string{"f", "main"}, -5, new("q"), true, 0.5}, {}}, 10)
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Lz4Raw, &parquet.Zstd} {
		for _, version := range []int{1, 2} {
			var file bytes.Buffer
			if err := parquet.Write(&file, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.MaxRowsPerRowGroup(12)); err != nil {
				t.Fatal(err)
			}
			files = append(files, file.Bytes())
		}
	}
	return files, strings.Repeat("[1,9223372036854775808]\t['f','main']\t-5\tq\ttrue\t0.5\n[]\t[]\t0\t\\N\tfalse\t0\n", 10)
}

func TestParquetOfAnotherWriterIsRead(t *testing.T) {
	t.Parallel()
	files, want := libraryParquets(t)
	for i, file := range files {
		if got, err := parquetAsTSV(file); got != want || err != nil {
			t.Errorf("file %d: got %v and\n%s", i, err, got)
		}
	}
}

func TestParquetColumnsOfNoTypeAreEmpty(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../../../testdata/nulls.parquet")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parquetAsTSV(file); got != "[1,2]\t[]\t\\N\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

// FuzzParquet damages files by edits of three bytes each, which are far quicker to shorten than files.
func FuzzParquet(f *testing.F) {
	files, _ := libraryParquets(f)
	for i, file := range files {
		files[i] = withoutChecksums(f, file)
		f.Add(uint8(i), []byte{0, 40, 1})
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		file := slices.Clone(files[int(which)%len(files)])
		for e := edits; len(e) >= 3; e = e[3:] {
			file[(int(e[0])<<8|int(e[1]))%len(file)] ^= e[2]
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parquetAsTSV(file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 1<<30 {
			t.Errorf("%d bytes allocated %d, and gave %v", len(file), used, err)
		}
	})
}

// withoutChecksums zeroes the pages' checksums in place, so that damage reaches their decoders.
func withoutChecksums(t testing.TB, file []byte) []byte {
	want, _ := parquetAsTSV(file)
	opened, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range opened.Metadata().RowGroups {
		for _, c := range group.Columns {
			pages := file[cmp.Or(c.MetaData.DictionaryPageOffset, c.MetaData.DataPageOffset):][:c.MetaData.TotalCompressedSize]
			for len(pages) > 0 {
				var h schema.PageHeader
				in := new(thrift.CompactProtocol).NewReaderFromBytes(pages)
				if err := thrift.NewDecoder(in).Decode(&h); err != nil {
					t.Fatal(err)
				}
				if sum := binary.AppendVarint(nil, int64(h.CRC)); h.CRC != 0 {
					copy(pages[bytes.Index(pages, sum):], append(bytes.Repeat([]byte{0x80}, len(sum)-1), 0))
				}
				pages = pages[in.BytesRead()+int(h.CompressedPageSize):]
			}
		}
	}
	if got, err := parquetAsTSV(file); got != want || err != nil {
		t.Fatalf("without checksums: got %v and\n%s", err, got)
	}
	return file
}
