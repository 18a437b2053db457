package native

import (
	"io"

	"github.com/ClickHouse/ch-go/proto"
)

// Write writes one block, whose columns must have one length. A file is any
// number of blocks. A block without rows records only the names and types.
func Write(w io.Writer, columns ...proto.InputColumn) error {
	block := proto.Block{Columns: len(columns)}
	if len(columns) > 0 {
		block.Rows = columns[0].Data.Rows()
	}
	var out proto.Buffer
	const fileRevision = 0 // files have none of the protocol's additions
	if err := block.EncodeRawBlock(&out, fileRevision, columns); err != nil {
		return err
	}
	_, err := w.Write(out.Buf)
	return err
}
