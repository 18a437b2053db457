package parquetfile

import (
	"bufio"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// These are about the most bytes of heap or stack that one decoded value takes.
const (
	structCost = 512
	scalarCost = 16
)

var errMetadata = errors.New("it claims more entries than it can hold, or than the limit allows")

// decodeThrift decodes a footer or a page header. It fails rather than take much more memory than a limit.
func decodeThrift(in *bufio.Reader, into any, limit int64) error {
	bounded := &boundedThrift{thriftReader: new(thrift.CompactProtocol).NewReader(in), bytesLeft: limit}
	err := thrift.NewDecoder(bounded).Decode(into)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

// thriftReader is renamed for embedding, since it has a method named Reader.
type thriftReader = thrift.Reader

// A boundedThrift checks each length in the input against a limit, before the decoder allocates for it.
type boundedThrift struct {
	thriftReader
	bytesLeft int64
}

// reserve counts memory towards the limit. It passes on err, the result of reading the size.
func (b *boundedThrift) reserve(size int64, err error) error {
	b.bytesLeft -= size
	if err == nil && b.bytesLeft < 0 {
		return errMetadata
	}
	return err
}

func (b *boundedThrift) ReadField() (thrift.Field, error) {
	field, err := b.thriftReader.ReadField()
	if field.Type == thrift.STRUCT {
		err = b.reserve(structCost, err)
	}
	return field, err
}

func (b *boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	cost := int64(scalarCost)
	if list.Type >= thrift.LIST {
		cost = structCost
	}
	return list, b.reserve(int64(list.Size)*cost, err)
}

// Parquet's metadata has no sets or maps.

func (b *boundedThrift) ReadSet() (thrift.Set, error) { return thrift.Set{}, errMetadata }
func (b *boundedThrift) ReadMap() (thrift.Map, error) { return thrift.Map{}, errMetadata }

func (b *boundedThrift) ReadBytes() ([]byte, error) {
	n, err := b.ReadLength()
	if err := b.reserve(int64(n), err); err != nil {
		return nil, err
	}
	data := make([]byte, n)
	_, err = io.ReadFull(b.Reader(), data)
	return data, err
}

func (b *boundedThrift) ReadString() (string, error) {
	data, err := b.ReadBytes()
	return string(data), err
}
