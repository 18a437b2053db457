// Package parquetfile reads the pages of a Parquet file within fixed limits.
//
// parquet-go gives the schema and decodes values. Pages are read here, because
// it allocates whatever a size or count in the file asks for, and retries a
// damaged lz4 page with ever larger buffers. It also panics on some damaged
// files, which the caller must recover from.
package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/chtrace/chtrace/internal/core/input"
)

// The limits of a file. Sizes are those in memory.
const (
	maxFooter = 256 << 20 // a thousand row groups of trace_log take under half
	maxSchema = 4096      // columns and their nested parts
	maxPages  = 1 << 30   // the current page and the dictionary of every column, together
)

var errPages = fmt.Errorf("its pages would take more than the limit of %d GiB of memory", maxPages>>30)

// A File is a Parquet file whose footer has been read.
type File struct {
	// Root holds the columns.
	Root *parquet.Column

	data          *io.SectionReader
	groups        []format.RowGroup
	held, decoded int64 // the bytes that pages take now, and that all have taken
	stored        []byte
	unpacker      unpacker
}

// Open reads the footer of a file.
func Open(data *io.SectionReader) (*File, error) {
	if err := checkFooter(data); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(data, data.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	var rows int64
	for _, group := range file.Metadata().RowGroups {
		rows += max(group.NumRows, 0)
	}
	if rows != file.NumRows() {
		return nil, fmt.Errorf("it claims %d rows, and its row groups %d", file.NumRows(), rows)
	}
	return &File{Root: file.Root(), data: data, groups: file.Metadata().RowGroups}, nil
}

// checkFooter fails for a footer that parquet-go could not safely be given.
func checkFooter(data *io.SectionReader) error {
	var trailer [8]byte
	end := data.Size() - int64(len(trailer))
	if _, err := data.ReadAt(trailer[:], end); err != nil {
		return errors.New("it has no footer")
	}
	size := int64(binary.LittleEndian.Uint32(trailer[:]))
	if size > min(end, maxFooter) {
		return fmt.Errorf("its footer claims %d bytes, more than the file has or than the limit of %d MiB", size, maxFooter>>20)
	}
	var footer format.FileMetaData
	if err := decodeThrift(bufio.NewReader(io.NewSectionReader(data, end-size, size)), &footer, min(size*structCost, maxFooter)); err != nil {
		return fmt.Errorf("its footer: %w", err)
	}
	if len(footer.Schema) > maxSchema {
		return fmt.Errorf("it has more columns than the limit of %d", maxSchema)
	}
	leaves := 0
	for _, element := range footer.Schema {
		if element.Type.Valid {
			leaves++
		}
	}
	for _, group := range footer.RowGroups {
		if len(group.Columns) != leaves {
			return errors.New("a row group does not have the columns of the schema")
		}
	}
	return nil
}

// Groups counts the row groups.
func (f *File) Groups() int { return len(f.groups) }

// Rows counts the rows of a group.
func (f *File) Rows(group int) int64 { return f.groups[group].NumRows }

// Chunk starts to read a leaf column in a row group.
func (f *File) Chunk(group int, leaf *parquet.Column) *Chunk {
	meta := &f.groups[group].Columns[leaf.Index()].MetaData
	start := meta.DataPageOffset
	if meta.DictionaryPageOffset > 0 {
		start = meta.DictionaryPageOffset
	}
	return &Chunk{file: f, leaf: leaf, codec: meta.Codec, in: bufio.NewReader(io.NewSectionReader(f.data, start, meta.TotalCompressedSize))}
}

// hold charges for memory before it is allocated.
func (f *File) hold(size int64) error {
	if f.held, f.decoded = f.held+size, f.decoded+size; f.held > maxPages {
		return errPages
	}
	return input.DefaultExpansion().Check(f.decoded, f.data.Size())
}
