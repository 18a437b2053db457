package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("a page does not have the size that it claims")

// A decompressor decompresses pages into a buffer that it reuses.
type decompressor struct {
	zstd  *zstd.Decoder
	plain []byte
}

// decompress returns exactly size bytes, which are valid until its next call.
func (d *decompressor) decompress(codec format.CompressionCodec, stored []byte, size int) ([]byte, error) {
	if codec == format.Uncompressed || len(stored) == 0 {
		if len(stored) != size {
			return nil, errPageSize
		}
		return stored, nil
	}
	d.plain = slices.Grow(d.plain[:0], size)
	plain := d.plain[:size:size]
	n, err := d.fill(plain, codec, stored)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress a %s page: %w", codec, err)
	}
	if n != size {
		return nil, errPageSize
	}
	return plain, nil
}

// fill decompresses a page into plain, and writes no more than fits. It returns the size of the
// content or, if that does not fit, some larger number.
func (d *decompressor) fill(plain []byte, codec format.CompressionCodec, stored []byte) (int, error) {
	switch codec {
	case format.Lz4Raw:
		return lz4.UncompressBlock(stored, plain)
	case format.Snappy:
		n, err := snappy.DecodedLen(stored)
		if n == len(plain) {
			_, err = snappy.Decode(plain, stored)
		}
		return n, err
	case format.Zstd:
		return d.fillFromZstd(plain, stored)
	case format.Brotli:
		return fillFromStream(plain, brotli.NewReader(bytes.NewReader(stored)))
	case format.Gzip:
		stream, err := gzip.NewReader(bytes.NewReader(stored))
		if err != nil {
			return 0, err
		}
		return fillFromStream(plain, stream)
	}
	return 0, errors.ErrUnsupported
}

func (d *decompressor) fillFromZstd(plain, stored []byte) (int, error) {
	if d.zstd == nil {
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return 0, err
		}
		d.zstd = decoder
	}
	decoded, err := d.zstd.DecodeAll(stored, plain[:0])
	copy(plain, decoded)
	return len(decoded), err
}

func fillFromStream(plain []byte, stream io.Reader) (int, error) {
	n, err := io.ReadFull(stream, plain)
	if err != nil {
		return n, err
	}
	// Reading on checks the stream's checksum, and shows whether there is more.
	more, err := io.Copy(io.Discard, io.LimitReader(stream, 1))
	return n + int(more), err
}
