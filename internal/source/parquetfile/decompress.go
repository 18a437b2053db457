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

// An unpacker decompresses pages.
type unpacker struct {
	zstd  *zstd.Decoder
	plain []byte
}

// unpack returns exactly size bytes, which are valid until its next call.
func (u *unpacker) unpack(codec format.CompressionCodec, stored []byte, size int) ([]byte, error) {
	if codec == format.Uncompressed || len(stored) == 0 {
		if len(stored) != size {
			return nil, errPageSize
		}
		return stored, nil
	}
	u.plain = slices.Grow(u.plain[:0], size)
	plain := u.plain[:size:size]
	n, err := u.fill(plain, codec, stored)
	if err != nil {
		return nil, fmt.Errorf("cannot decompress a %s page: %w", codec, err)
	} else if n != size {
		return nil, errPageSize
	}
	return plain, nil
}

// fill returns the size of a page's content, and writes no more of it than fits.
func (u *unpacker) fill(plain []byte, codec format.CompressionCodec, stored []byte) (n int, err error) {
	var stream io.Reader
	switch codec {
	case format.Lz4Raw:
		return lz4.UncompressBlock(stored, plain)
	case format.Snappy:
		if n, err = snappy.DecodedLen(stored); n == len(plain) {
			_, err = snappy.Decode(plain, stored)
		}
		return n, err
	case format.Zstd:
		if u.zstd == nil {
			if u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return 0, err
			}
		}
		decoded, err := u.zstd.DecodeAll(stored, plain[:0])
		copy(plain, decoded)
		return len(decoded), err
	case format.Brotli:
		stream = brotli.NewReader(bytes.NewReader(stored))
	case format.Gzip:
		if stream, err = gzip.NewReader(bytes.NewReader(stored)); err != nil {
			return 0, err
		}
	default:
		return 0, errors.ErrUnsupported
	}
	if n, err = io.ReadFull(stream, plain); err != nil {
		return n, err
	}
	// Reading on checks the stream's checksum.
	more, err := io.Copy(io.Discard, io.LimitReader(stream, 1))
	return n + int(more), err
}
