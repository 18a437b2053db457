package debugfile

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/input"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/symbols/cache"
	"github.com/chtrace/chtrace/symbolize"
)

const debMagic = "!<arch>\n"

const bufferSize = 256 << 10

func starts(data []byte, magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }

func isPackage(head []byte) bool {
	const tarMagicAt = 257
	return starts(head, debMagic) || input.Compressed(head) || len(head) > tarMagicAt && starts(head[tarMagicAt:], "ustar")
}

// filesOfPackage unpacks a package's ELF files, unless the cache has them.
func (f *Finder) filesOfPackage(ctx context.Context, raw *os.File, info os.FileInfo) (files []*file, err error) {
	// The ends hold the archive's dates and the compressor's checksum. Hashing a gigabyte would slow every run.
	const end = 64 << 10
	sum := sha256.New()
	if _, err := io.Copy(sum, io.MultiReader(io.NewSectionReader(raw, 0, end), io.NewSectionReader(raw, max(0, info.Size()-end), end))); err != nil {
		return nil, err
	}
	members, err := f.keep(fmt.Sprintf("package %d %d %x", info.Size(), info.ModTime().UnixNano(), sum.Sum(nil)), func(set *cache.Set) error {
		archive := &watched{ReaderAt: raw}
		defer progress.Step(ctx, "Unpacking "+filepath.Base(raw.Name()), func() string { return ", " + human.Share(archive.reached.Load(), info.Size()) })()
		return unpack(ctx, io.NewSectionReader(archive, 0, info.Size()), set)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot unpack %s: %w", raw.Name(), cmp.Or(ctx.Err(), err))
	}
	var refusal error
	for _, member := range members {
		name := raw.Name() + ":" + member.Label
		if found, err := f.inspect(member.Path, name); err != nil {
			refusal = errors.New(strings.ReplaceAll(err.Error(), member.Path, name))
		} else {
			found.kept = true
			files = append(files, found)
		}
	}
	switch {
	case len(files) == 0 && refusal != nil:
		return nil, refusal
	case len(files) == 0:
		return nil, fmt.Errorf("%s holds no ELF file, or only empty placeholders. Pass clickhouse-common-static-dbg, or clickhouse-common-static for names without lines", raw.Name())
	case refusal != nil:
		f.note(notice.DebugFileSkipped, "A file was passed over: %v.", refusal)
	}
	return files, nil
}

// A watched file tells how far it has been read.
type watched struct {
	io.ReaderAt
	reached atomic.Int64
}

func (w *watched) ReadAt(p []byte, offset int64) (int, error) {
	w.reached.Store(offset)
	return w.ReaderAt.ReadAt(p, offset)
}

// keptFile is candidate for a file that was unpacked or downloaded.
func (f *Finder) keptFile(kept cache.File, name string) *file {
	found := f.candidate(kept.Path, name)
	if found != nil {
		found.kept = true
	}
	return found
}

// unpack copies the ELF members of a .deb or a tar file. A member's path is only its label, and links are left out.
func unpack(ctx context.Context, archive *io.SectionReader, set *cache.Set) error {
	data, err := tarOf(archive)
	if err != nil {
		return err
	}
	plain, err := input.Decompress(bufio.NewReaderSize(data, bufferSize))
	if err != nil {
		return cutOrDamaged(err)
	}
	defer plain.Close()
	limit := min(maxBytes, anyExpansion+maxExpansion*archive.Size())
	stream := &bounded{ctx: ctx, r: plain, left: limit}
	members := tar.NewReader(stream)
	// The holes of a sparse member do not pass through the stream.
	contents := &bounded{ctx: ctx, r: members, left: limit}
	member := bufio.NewReaderSize(contents, bufferSize)
	var size, count int64
	for {
		header, err := members.Next()
		if err == io.EOF {
			// The compressor's checksum comes last.
			_, err = io.Copy(io.Discard, stream)
			return cutOrDamaged(err)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return cutOrDamaged(err)
		}
		if header.Size > limit-size {
			return errTooLarge
		}
		size += max(0, header.Size)
		member.Reset(contents)
		if magic, _ := member.Peek(len(elf.ELFMAG)); !starts(magic, elf.ELFMAG) { // Next repeats an error
			continue
		}
		if count++; count > maxFiles {
			return errTooLarge
		}
		if _, err := addELF(set, strings.TrimPrefix(header.Name, "./"), member); err != nil {
			return cutOrDamaged(err)
		}
	}
}

// addELF adds a file that is then found by its build id, which it returns.
func addELF(set *cache.Set, label string, r io.Reader) (id string, err error) {
	added, err := set.Add(label, r)
	if err != nil {
		return "", err
	}
	if reader, err := symbolize.Open(added.Path); err == nil {
		added.Tag = reader.BuildID()
		reader.Close()
	}
	return added.Tag, nil
}

func cutOrDamaged(err error) error {
	if err == nil || errors.Is(err, errTooLarge) || errors.Is(err, cache.ErrUnwritable) {
		return err
	}
	return fmt.Errorf("it is cut short, damaged or no tar archive (%w). Download it again or, if it is one compressed file, decompress it", err)
}

// tarOf returns the data member of a .deb, or any other archive whole.
func tarOf(archive *io.SectionReader) (io.Reader, error) {
	var header [60]byte // of an ar member: the name is at 0, and the size at 48 in decimal
	if n, _ := archive.ReadAt(header[:], 0); !starts(header[:n], debMagic) {
		return archive, nil
	}
	for at := int64(len(debMagic)); at < archive.Size(); {
		if _, err := archive.ReadAt(header[:], at); err != nil {
			return nil, cutOrDamaged(err)
		}
		at += int64(len(header))
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil || size < 0 || size > archive.Size()-at {
			return nil, cutOrDamaged(io.ErrUnexpectedEOF)
		}
		if starts(header[:], "data.tar") {
			return io.NewSectionReader(archive, at, size), nil
		}
		at += size + size%2
	}
	return nil, errors.New("it has no data.tar, so it is cut short or a static library. Pass a whole .deb, or the linked executable")
}
