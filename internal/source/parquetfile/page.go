package parquetfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

const (
	maxPageHeader = 1 << 20
	valueCost     = 8 // of its levels and its index or offset, or of a number that was stored as a delta
)

// A Chunk reads the pages of one column in one row group.
type Chunk struct {
	file       *File
	leaf       *parquet.Column
	codec      format.CompressionCodec
	in         *bufio.Reader
	dictionary *Values
	page       Page

	dictionaryCost, pageCost int64
}

// A Page holds some of a column's values.
type Page struct {
	// Count includes the absent values.
	Count int
	// Definitions and Repetitions are empty for a column whose levels are all 0.
	Definitions, Repetitions []byte
	// Values holds the present values, unless Shared is set. Then it is a
	// dictionary that is the same for the chunk's pages, and Indexes has their positions in it.
	Values  *Values
	Shared  bool
	Indexes []uint32
}

// Next returns the next page, which is valid until the next call, or io.EOF.
func (c *Chunk) Next() (*Page, error) {
	for {
		c.file.held, c.pageCost = c.file.held-c.pageCost, 0
		if _, err := c.in.Peek(1); err != nil {
			c.file.held, c.dictionaryCost = c.file.held-c.dictionaryCost, 0
			return nil, err
		}
		var h format.PageHeader
		if err := decodeThrift(c.in, &h, maxPageHeader); err != nil {
			return nil, fmt.Errorf("a page header: %w", err)
		}
		stored, err := c.read(&h)
		switch {
		case err != nil:
			return nil, err
		case h.Type == format.DataPage && h.DataPageHeader.Valid:
			return &c.page, c.pageV1(&h.DataPageHeader.V, stored, int(h.UncompressedPageSize))
		case h.Type == format.DataPageV2 && h.DataPageHeaderV2.Valid:
			return &c.page, c.pageV2(&h.DataPageHeaderV2.V, stored, int(h.UncompressedPageSize))
		case h.Type != format.DictionaryPage || !h.DictionaryPageHeader.Valid || c.dictionary != nil:
			return nil, fmt.Errorf("a page of the type %d is out of place", h.Type)
		}
		data, err := c.file.unpacker.unpack(c.codec, stored, int(h.UncompressedPageSize))
		if err == nil {
			c.dictionary, err = decodeValues(c.leaf.Type(), format.Plain, data, int(h.DictionaryPageHeader.V.NumValues))
		}
		if err != nil {
			return nil, err
		}
		c.dictionaryCost, c.pageCost = c.pageCost, 0
	}
}

// read charges for what a header claims, and returns the page as it is stored.
func (c *Chunk) read(h *format.PageHeader) ([]byte, error) {
	f := c.file
	counts := []int32{h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues}
	if min(slices.Min(counts), h.CompressedPageSize, h.UncompressedPageSize) < 0 || int64(h.CompressedPageSize) > f.data.Size() {
		return nil, errPageSize
	}
	c.pageCost = int64(max(h.CompressedPageSize, h.UncompressedPageSize)) + valueCost*int64(slices.Max(counts))
	if err := f.hold(c.pageCost); err != nil {
		return nil, err
	}
	f.stored = slices.Grow(f.stored[:0], int(h.CompressedPageSize))
	stored := f.stored[:h.CompressedPageSize:h.CompressedPageSize]
	if _, err := io.ReadFull(c.in, stored); err != nil {
		return nil, errPageSize
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(stored) {
		return nil, errors.New("a page does not match its checksum")
	}
	return stored, nil
}

// pageV1 decodes a page that is compressed whole, and has a length before each kind of levels.
func (c *Chunk) pageV1(h *format.DataPageHeader, stored []byte, size int) error {
	data, err := c.file.unpacker.unpack(c.codec, stored, size)
	if err != nil {
		return err
	}
	levels := func(most int, enc format.Encoding) (runs []byte) {
		if most > 0 && enc != format.RLE {
			err = unsupported(enc)
		} else if most > 0 && err == nil {
			runs, data, err = cutSized(data)
		}
		return runs
	}
	repetitions := levels(c.leaf.MaxRepetitionLevel(), h.RepetitionLevelEncoding)
	definitions := levels(c.leaf.MaxDefinitionLevel(), h.DefinitionLevelEncoding)
	if err != nil {
		return err
	}
	return c.decode(int(h.NumValues), repetitions, definitions, h.Encoding, data)
}

// cutSized cuts off some bytes that follow their length.
func cutSized(data []byte) (first, rest []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errFewValues
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// pageV2 decodes a page whose levels are not compressed.
func (c *Chunk) pageV2(h *format.DataPageHeaderV2, stored []byte, size int) error {
	split := int(h.RepetitionLevelsByteLength)
	end := split + int(h.DefinitionLevelsByteLength)
	if split < 0 || end < split || end > min(len(stored), size) {
		return errPageSize
	}
	codec := c.codec
	if h.IsCompressed.Valid && !h.IsCompressed.V {
		codec = format.Uncompressed
	}
	data, err := c.file.unpacker.unpack(codec, stored[end:], size-end)
	if err != nil {
		return err
	}
	return c.decode(int(h.NumValues), stored[:split], stored[split:end], h.Encoding, data)
}

func (c *Chunk) decode(count int, repetitions, definitions []byte, enc format.Encoding, data []byte) (err error) {
	p := &c.page
	*p = Page{Count: count}
	if p.Repetitions, err = decodeLevels(repetitions, count, c.leaf.MaxRepetitionLevel()); err != nil {
		return err
	}
	if p.Definitions, err = decodeLevels(definitions, count, c.leaf.MaxDefinitionLevel()); err != nil {
		return err
	}
	if p.Definitions != nil {
		count = bytes.Count(p.Definitions, []byte{byte(c.leaf.MaxDefinitionLevel())})
	}
	//lint:ignore SA1019 writers of version 1 still use it
	if p.Shared = enc == format.RLEDictionary || enc == format.PlainDictionary; count == 0 {
		return nil
	}
	if !p.Shared {
		p.Values, err = decodeValues(c.leaf.Type(), enc, data, count)
		return err
	}
	if c.dictionary == nil || len(data) == 0 {
		return errFewValues
	}
	p.Values = c.dictionary
	if p.Indexes, err = decodeRuns[uint32](data[1:], count, int(data[0])); err == nil && int64(slices.Max(p.Indexes)) >= int64(c.dictionary.count) {
		return errors.New("a value is not in its dictionary")
	}
	return err
}

func decodeLevels(runs []byte, count, most int) ([]byte, error) {
	if most == 0 || count == 0 {
		return nil, nil
	}
	levels, err := decodeRuns[byte](runs, count, bits.Len(uint(most)))
	if err == nil && int(slices.Max(levels)) > most {
		return nil, errors.New("a value is nested more deeply than its column")
	}
	return levels, err
}
