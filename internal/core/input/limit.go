package input

import (
	"fmt"
	"io"
)

// A Size is a limit in bytes. It prints in the largest unit that divides it, as in "32 MiB".
type Size int64

func (s Size) String() string {
	n, unit := int64(s), "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, unit = n/1024, larger
	}
	return fmt.Sprint(n, " ", unit)
}

// An Expansion limits how much a file may decompress to.
type Expansion struct {
	// MaxSize is the most that any file may decompress to.
	MaxSize Size
	// MaxRatio is the most that content larger than AnyRatio may be, as a multiple of its stored size.
	MaxRatio int64
	AnyRatio Size
}

// DefaultExpansion returns the limits for input files.
// Real dumps shrink about a hundredfold, and those of idle servers some ten times more.
func DefaultExpansion() Expansion {
	return Expansion{MaxSize: 1 << 40, MaxRatio: 5000, AnyRatio: 256 << 20}
}

// Check fails if content of a size is too large for the stored bytes that it came from.
func (e Expansion) Check(size, stored int64) error {
	tooDense := Size(size) > e.AnyRatio && size/e.MaxRatio > stored
	if tooDense || Size(size) > e.MaxSize {
		return expansionError(e)
	}
	return nil
}

type expansionError Expansion

func (e expansionError) Error() string {
	return fmt.Sprintf("it decompresses to more than the limit of %d times its size or %s; "+
		"if it is a real dump, pipe it in decompressed", e.MaxRatio, e.MaxSize)
}

// An expansionReader reads decompressed content, and fails once that exceeds a limit.
type expansionReader struct {
	content io.Reader
	stored  *countingReader // what content is decompressed from
	limit   Expansion
	size    int64
}

func (r *expansionReader) Read(p []byte) (int, error) {
	if err := r.limit.Check(r.size, r.stored.n.Load()); err != nil {
		return 0, err
	}
	n, err := r.content.Read(p)
	r.size += int64(n)
	return n, err
}
