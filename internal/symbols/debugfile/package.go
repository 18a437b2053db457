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

func hasMagic(data []byte, magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }

// isPackage reports whether a file's first bytes are those of a .deb, a tar archive or something compressed.
func isPackage(head []byte) bool {
	const tarMagicAt = 257
	isTar := len(head) > tarMagicAt && hasMagic(head[tarMagicAt:], "ustar")
	return isTar || hasMagic(head, debMagic) || input.Compressed(head)
}

// filesOfPackage returns a package's ELF files. It unpacks them, unless the cache has them.
func (f *Finder) filesOfPackage(ctx context.Context, handle *os.File, info os.FileInfo) ([]*file, error) {
	path := handle.Name()
	key, err := packageKey(handle, info)
	if err != nil {
		return nil, err
	}
	members, err := f.save(key, func(set *cache.Set) error {
		archive := &watchedReader{ReaderAt: handle}
		share := func() string { return ", " + human.Share(archive.offset.Load(), info.Size()) }
		defer progress.Step(ctx, "Unpacking "+filepath.Base(path), share)()
		return unpack(ctx, io.NewSectionReader(archive, 0, info.Size()), set)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot unpack %s: %w", path, cmp.Or(ctx.Err(), err))
	}
	var files []*file
	var lastErr error
	for _, member := range members {
		name := path + ":" + member.Label
		found, err := f.inspect(member.Path, name)
		if err != nil {
			lastErr = errors.New(strings.ReplaceAll(err.Error(), member.Path, name))
			continue
		}
		found.saved = true
		files = append(files, found)
	}
	switch {
	case len(files) == 0 && lastErr != nil:
		return nil, lastErr
	case len(files) == 0:
		return nil, fmt.Errorf("%s holds no ELF file, or only empty placeholders. "+
			"Pass clickhouse-common-static-dbg, or clickhouse-common-static for names without lines", path)
	case lastErr != nil:
		f.notify(notice.New(notice.DebugFileSkipped, "A file was passed over: %v.", lastErr))
	}
	return files, nil
}

// packageKey returns the name under which the cache holds a package's files. It hashes only the ends,
// which hold the archive's dates and the compressor's checksum: a gigabyte would slow every run.
func packageKey(archive io.ReaderAt, info os.FileInfo) (string, error) {
	const endSize = 64 << 10
	head := io.NewSectionReader(archive, 0, endSize)
	tail := io.NewSectionReader(archive, max(0, info.Size()-endSize), endSize)
	sum := sha256.New()
	if _, err := io.Copy(sum, io.MultiReader(head, tail)); err != nil {
		return "", err
	}
	return fmt.Sprintf("package %d %d %x", info.Size(), info.ModTime().UnixNano(), sum.Sum(nil)), nil
}

// A watchedReader tells another goroutine where it last read.
type watchedReader struct {
	io.ReaderAt
	offset atomic.Int64
}

func (w *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	w.offset.Store(offset)
	return w.ReaderAt.ReadAt(p, offset)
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
	limit := min(maxBytes, baseAllowance+maxExpansion*archive.Size())
	stream := &boundedReader{ctx: ctx, r: plain, left: limit}
	members := tar.NewReader(stream)
	// The holes of a sparse member do not pass through the stream.
	contents := &boundedReader{ctx: ctx, r: members, left: limit}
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
		magic, _ := member.Peek(len(elf.ELFMAG)) // Next repeats an error
		if !hasMagic(magic, elf.ELFMAG) {
			continue
		}
		count++
		if count > maxFiles {
			return errTooLarge
		}
		if _, err := addELF(set, strings.TrimPrefix(header.Name, "./"), member); err != nil {
			return cutOrDamaged(err)
		}
	}
}

// addELF copies a file into the set, and tags it with its build id. It returns the id, or "" if there is none.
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

// cutOrDamaged adds advice to an error of reading an archive. Other errors, and nil, stay as they are.
func cutOrDamaged(err error) error {
	if err == nil || errors.Is(err, errTooLarge) || errors.Is(err, cache.ErrUnwritable) {
		return err
	}
	return fmt.Errorf("it is cut short, damaged or no tar archive (%w). "+
		"Download it again or, if it is one compressed file, decompress it", err)
}

// tarOf returns the data member of a .deb, or any other archive whole.
func tarOf(archive *io.SectionReader) (io.Reader, error) {
	var header [60]byte // of an ar member: the name is at 0, and the size at 48 in decimal
	if n, _ := archive.ReadAt(header[:], 0); !hasMagic(header[:n], debMagic) {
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
		if hasMagic(header[:], "data.tar") {
			return io.NewSectionReader(archive, at, size), nil
		}
		at += size + size%2 // members start at even offsets
	}
	return nil, errors.New("it has no data.tar, so it is cut short or a static library. " +
		"Pass a whole .deb, or the linked executable")
}
