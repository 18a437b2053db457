package dump

import (
	"bufio"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/chtrace/chtrace/chtrace"
)

// benchFile returns the plain file that CHTRACE_BENCH_DUMP names, or else the workload's rows, repeated.
func benchFile(b *testing.B) string {
	if path := os.Getenv("CHTRACE_BENCH_DUMP"); path != "" {
		return path
	}
	packed, err := os.ReadFile(workloadRows)
	if err != nil {
		b.Fatal(err)
	}
	text, err := zstd.DecodeTo(nil, packed)
	if err != nil {
		b.Fatal(err)
	}
	return write(b, "rows.tsv", string(bytes.Repeat(text, 20)))
}

// BenchmarkRead compares a full read with a baseline that only splits lines into strings.
func BenchmarkRead(b *testing.B) {
	path := benchFile(b)
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	run := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(info.Size())
			b.ReportAllocs()
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("baseline", func() error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		s := bufio.NewScanner(f)
		s.Buffer(make([]byte, 1<<20), 32<<20)
		for fields := 0; s.Scan(); {
			fields += len(strings.Split(s.Text(), "\t"))
		}
		return s.Err()
	})
	run("Files", func() error {
		_, err := Files(path).Read(b.Context(), eachRow, func(*chtrace.Event) error { return nil })
		return err
	})
}
