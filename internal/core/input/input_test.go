package input

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

func open(t *testing.T, data []byte) (*Stream, error) {
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Open(t.Context(), path, nil)
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func TestWhatTheEngineCompressesIsReadWholeOrNotAtAll(t *testing.T) {
	const query = "SELECT number FROM numbers(200000)"
	want := testcluster.Local(t, "--query", query)
	for _, extension := range []string{"tsv", "gz", "zst", "lz4"} {
		t.Run(extension, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "d."+extension)
			testcluster.Local(t, "--query", query+" INTO OUTFILE '"+path+"' FORMAT TSV")
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s, err := open(t, data)
			if err != nil {
				t.Fatal(err)
			}
			whole, err := s.RandomAccess()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(whole); err != nil || !bytes.Equal(got, want) || !bytes.Equal(s.Peek(), want[:HeadSize]) {
				t.Errorf("got %d bytes and %v; want %d", len(got), err, len(want))
			}
			for _, size := range []int{len(data) / 2, len(data) - 4} {
				if s, err = open(t, data[:size]); err == nil {
					_, err = io.Copy(io.Discard, s)
				}
				if extension != "tsv" && (err == nil || !strings.Contains(err.Error(), "stream")) {
					t.Errorf("cut to %d of %d bytes: got %v", size, len(data), err)
				}
			}
		})
	}
}

func TestPlainXZIsReadAndTheEnginesGetsAdvice(t *testing.T) {
	var plain bytes.Buffer
	w, err := xz.NewWriter(&plain)
	if err != nil {
		t.Fatal(err)
	}
	_, err = w.Write([]byte("1\n"))
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if s, err := open(t, plain.Bytes()); err != nil || string(s.Peek()) != "1\n" {
		t.Errorf("plain xz: got %v", err)
	}
	path := filepath.Join(t.TempDir(), "d.xz")
	testcluster.Local(t, "--query", "SELECT 1 INTO OUTFILE '"+path+"'")
	if _, err := Open(t.Context(), path, nil); err == nil || !strings.Contains(err.Error(), "xz -dc") {
		t.Errorf("the engine's xz: got %v", err)
	}
}

func TestExtremeExpansionIsRefused(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	s, err := open(t, bytes.Repeat(encoder.EncodeAll(make([]byte, 8<<20), nil), 200))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, s); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}
