package perfetto

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/chtrace/chtrace/internal/core/safetext"
)

// A message is an encoded protobuf message. Each method appends one field, and returns the result as append does.
type message []byte

func (m message) uint(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) fixed64(field protowire.Number, v uint64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), v)
}

// nested appends a field that holds another message.
func (m message) nested(field protowire.Number, v message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// text appends a string, with any invalid UTF-8 escaped.
func (m message) text(field protowire.Number, v string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), safetext.Valid(v))
}
