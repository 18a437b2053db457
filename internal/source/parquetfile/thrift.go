package parquetfile

import (
	"bufio"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// About the most that a decoded value takes, of heap or of stack.
const (
	structCost = 512
	scalarCost = 16
)

var errMetadata = errors.New("it claims more entries than it can hold, or than the limit allows")

// decodeThrift decodes a footer or a page header, using about as many bytes as it has room for.
func decodeThrift(in *bufio.Reader, into any, room int64) error {
	err := thrift.NewDecoder(&boundedThrift{new(thrift.CompactProtocol).NewReader(in), room}).Decode(into)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

// thriftReader is renamed for embedding, since it has a method named Reader.
type thriftReader = thrift.Reader

// A boundedThrift charges for each length before the decoder sees it.
type boundedThrift struct {
	thriftReader
	room int64
}

func (b *boundedThrift) take(size int64, err error) error {
	if b.room -= size; err == nil && b.room < 0 {
		return errMetadata
	}
	return err
}

func (b *boundedThrift) ReadField() (thrift.Field, error) {
	field, err := b.thriftReader.ReadField()
	if field.Type == thrift.STRUCT {
		err = b.take(structCost, err)
	}
	return field, err
}

func (b *boundedThrift) ReadList() (thrift.List, error) {
	list, err := b.thriftReader.ReadList()
	cost := int64(scalarCost)
	if list.Type >= thrift.LIST {
		cost = structCost
	}
	return list, b.take(int64(list.Size)*cost, err)
}

// Parquet's metadata has no sets or maps.

func (b *boundedThrift) ReadSet() (thrift.Set, error) { return thrift.Set{}, errMetadata }
func (b *boundedThrift) ReadMap() (thrift.Map, error) { return thrift.Map{}, errMetadata }

func (b *boundedThrift) ReadBytes() ([]byte, error) {
	n, err := b.ReadLength()
	if err := b.take(int64(n), err); err != nil {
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
