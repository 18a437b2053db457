package native

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/ClickHouse/ch-go/proto"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func appendValue(dst []byte, c *Column, row int) []byte {
	switch {
	case c.Null(row):
		return append(dst, "NULL"...)
	case c.Kind == Tuple:
		for _, part := range c.Parts {
			dst = append(appendValue(dst, part, row), ':')
		}
		return dst
	case c.Parts != nil:
		dst = append(dst, '[')
		for i, end := c.Range(row); i < end; i++ {
			dst = append(appendValue(dst, c.Parts[0], i), ',')
		}
		return append(dst, ']')
	}
	return c.AppendText(dst, row)
}

// values returns every value of a file, each followed by a space.
func values(file []byte) (string, error) {
	var text []byte
	for r := NewReader(bytes.NewReader(file)); ; {
		block, err := r.Next()
		if err == io.EOF {
			return string(text), nil
		} else if err != nil {
			return "", err
		}
		for row := range block.Rows {
			for _, c := range block.Columns {
				text = append(appendValue(text, c, row), ' ')
			}
		}
	}
}

func written(t testing.TB) []byte {
	names := new(proto.ColStr).LowCardinality().Array()
	names.AppendArr([][]string{nil, {"a", "b", "a"}})
	var file bytes.Buffer
	if err := Write(&file, proto.InputColumn{Name: "n", Data: proto.ColInt64{-1, 2}}, proto.InputColumn{Name: "names", Data: names}); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestReadsWhatTheEngineWrites(t *testing.T) {
	t.Parallel()
	cases := [][2]string{
		{"[]::Array(LowCardinality(String))", "[]"},
		{"arrayMap(x -> toString(x), range(300))::Array(LowCardinality(String))", ",298,299,]"},
		{"['a', NULL, '']::Array(LowCardinality(Nullable(String)))", "[a,NULL,,]"},
		{`[NULL, 'it''s, (a)']::Array(Nullable(Enum8('it''s, (a)' = -1, 'b' = 0)))`, "[NULL,it's, (a),]"},
		{"toDateTime64('2025-01-01 00:00:00.05', 6, 'UTC')", "1735689600.050000"},
		{"toDate('2025-01-02')", "2025-01-02"},
		{"map('k', [1])::Map(LowCardinality(String), Array(UInt64))", "[k:[1,]:,]"},
		{"(1, 'x')::Tuple(a Int8, `b c` LowCardinality(String))", "1:x:"},
		{"toUUID('00112233-4455-6677-8899-aabbccddeeff')", "00112233-4455-6677-8899-aabbccddeeff"},
		{"(toIPv4('192.0.2.1'), toIPv6('2001:db8::1'))", "192.0.2.1:2001:db8::1:"},
		{"(18446744073709551615, toInt128(-5), toDecimal128('-0.05', 3), 1.5, true, NULL)", "18446744073709551615:-5:-0.050:1.5:true:NULL:"},
	}
	var query string
	for _, c := range cases {
		query += "SELECT " + c[0] + " AS c FORMAT Native;"
	}
	file := testcluster.Local(t, "--query", query)
	got, err := values(file)
	if err != nil || !Begins(file) {
		t.Fatalf("recognised: %v, error: %v", Begins(file), err)
	}
	for _, c := range cases {
		var found bool
		if _, got, found = strings.Cut(got, c[1]+" "); !found {
			t.Fatalf("%s was not read as %s", c[0], c[1])
		}
	}
}

func TestTheEngineReadsWhatIsWritten(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "table")
	if err := os.WriteFile(path, written(t), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := string(testcluster.Local(t, "--query", "SELECT * FROM file('"+path+"', Native)")); got != "-1\t[]\n2\t['a','b','a']\n" {
		t.Errorf("got %q", got)
	}
}

func TestEveryCutIsReported(t *testing.T) {
	t.Parallel()
	file := written(t)
	for n := 1; n < len(file); n++ {
		if _, err := values(file[:n]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after %d bytes: got %v", n, err)
		}
	}
}

// This test measures the whole process, so it cannot run in parallel.
func TestHugeClaimsAllocateLittle(t *testing.T) {
	block := func(columns, rows uint64, typ, data string) []byte {
		b := append(binary.AppendUvarint(binary.AppendUvarint(nil, columns), rows), 1, 'c')
		return append(binary.AppendUvarint(b, uint64(len(typ))), typ+data...)
	}
	for name, file := range map[string][]byte{
		"columns":        block(1<<40, 1, "UInt8", "x"),
		"rows":           block(1, 1<<62, "UInt8", "x"),
		"plausible rows": block(1, maxRows, "UInt64", "x"),
		"strings":        block(1, maxRows, "String", "\x01x"),
		"string":         block(1, 1, "String", "\xff\xff\xff\xff\x7f"),
		"array":          block(1, 1, "Array(UInt8)", "\x00\x00\x00\x70\x00\x00\x00\x00"),
		"fixed string":   block(1, maxRows, "FixedString(16000000)", "x"),
		"nesting":        block(1, 1, strings.Repeat("Array(", 5000)+"UInt8"+strings.Repeat(")", 5000), ""),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := values(file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > 8<<20 {
			t.Errorf("%s: got the error %v after allocating %d bytes", name, err, used)
		}
	}
}

func TestEachLimitIsNamed(t *testing.T) {
	t.Parallel()
	number := func(n uint64) string { return string(binary.AppendUvarint(nil, n)) }
	label := func(s string) string { return number(uint64(len(s))) + s }
	block := func(rows uint64, typ, data string) string {
		return number(1) + number(rows) + label("c") + label(typ) + data
	}
	longColumn := label(strings.Repeat("c", 1<<10)) + label("UInt8")
	for _, c := range []struct{ name, file, want string }{
		{"columns", number(10_001) + number(1), "10001 columns, and the limit is 10000"},
		{"rows", block(1<<40, "UInt8", ""), "rows, and the limit is 100000000"},
		{"rows without columns", number(0) + number(1), "rows but no columns"},
		{"a string", block(1, "String", number(32<<20+1)), "string, and the limit is 33554432"},
		{"an array", block(1, "Array(UInt64)", "\x00\x00\x00\x40\x00\x00\x00\x00"), "limit of 2 GiB"},
		{"nesting", block(1, strings.Repeat("Array(", 17)+"UInt8"+strings.Repeat(")", 17), ""), "cannot be read"},
		{"long names", number(1024) + number(0) + strings.Repeat(longColumn, 1024), "longer than the limit of 1 MiB"},
	} {
		if _, err := values([]byte(c.file)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestMaxBlockBytesAppliesToEachBlock(t *testing.T) {
	t.Parallel()
	var file bytes.Buffer
	for _, rows := range []int{100, 100, 200} {
		if err := Write(&file, proto.InputColumn{Name: "n", Data: make(proto.ColInt64, rows)}); err != nil {
			t.Fatal(err)
		}
	}
	r := NewReader(&file)
	r.MaxBlockBytes = 1 << 10
	for i, want := range []error{nil, nil, ErrTooLarge} {
		if _, err := r.Next(); err != want {
			t.Errorf("block %d: got %v, want %v", i, err, want)
		}
	}
}

func TestMalformedTypesAreUnknown(t *testing.T) {
	t.Parallel()
	for _, typ := range []string{
		"Int7", "Array(Int7)", "Tuple(Int8, Int7)", "Map(String)", "FixedString(0)", "DateTime64(10)", "Decimal(5)",
		"Enum8(a)", "Nullable(Int7)", "Nullable(Nullable(Int8))", "LowCardinality(Array(Int8))",
	} {
		if newColumn(typ, 0) != nil {
			t.Errorf("%s was accepted", typ)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(written(f))
	for _, typ := range []string{"Map(String, Nullable(Int8))", "Tuple(a UUID, b Decimal(20, 2))", "Enum8('a' = 1)", "DateTime64(3)", "LowCardinality(Nullable(IPv4))"} {
		f.Add(append(append([]byte{1, 1, 1, 'c', byte(len(typ))}, typ...), append([]byte{1}, make([]byte, 31)...)...))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		Begins(file)
		once, err := values(file)
		if twice, _ := values(append(bytes.Clone(file), file...)); err == nil && twice != once+once {
			t.Errorf("read once it gives %q, and twice %q", once, twice)
		}
	})
}
