package conn

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	chproto "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/timezone"
)

const (
	codeHeader   = "X-ClickHouse-Exception-Code"
	idHeader     = "X-ClickHouse-Query-Id"
	formatHeader = "X-ClickHouse-Format"
	// exceptionMarker precedes an error that comes after status 200. Old servers write none.
	exceptionMarker = "__exception__\r\n"
	// maxException is twice the server's limit on the text of such an error.
	maxException = 32 << 10
	// blockBuffer is at least ch-go's own size, so that it reads from our buffer and adds none.
	blockBuffer = 128 << 10
)

var (
	exceptionStart = regexp.MustCompile(`^(?:(?:\r\n)?__exception__|Code: \d)`)
	// exceptionText captures the code and the message, without the trailer that follows exceptionMarker.
	exceptionText = regexp.MustCompile(`(?s)Code: (\d+)[.,] (?:e\.displayText\(\) = )?(?:DB::\w*Exception: )?` +
		`(.*?)(?:\n\d+ \w+\r\n__exception__.*)?$`)
)

// A gatewayError is an answer that did not come from ClickHouse's query handler.
// It leaves the body out, because an error page may quote the request's credentials.
type gatewayError string

func (e gatewayError) Error() string { return string(e) }

// readRows decodes Native blocks, which have no framing unless the URL asks for it.
func readRows(response *http.Response, dest []any, row func() error) error {
	if !mayBeNative(response.Header) {
		return gatewayError(fmt.Sprintf("answered with %s instead of rows. Check the DSN's port and path",
			response.Header.Get("Content-Type")))
	}
	server := &column.ServerContext{Timezone: time.UTC}
	if zone, err := timezone.Load(response.Header.Get("X-ClickHouse-Timezone")); err == nil {
		server.Timezone = zone
	}
	body := &tailReader{Reader: response.Body}
	buffer := bufio.NewReaderSize(body, blockBuffer)
	blocks := chproto.NewReader(buffer)
	for {
		next, err := buffer.Peek(len(exceptionMarker))
		if len(next) == 0 && err == io.EOF {
			return nil
		}
		if exceptionStart.Match(next) {
			text, _ := io.ReadAll(io.LimitReader(buffer, maxException))
			return parseException(text, io.ErrUnexpectedEOF)
		}
		block := proto.Block{ServerContext: server}
		if err := block.Decode(blocks, 0); err != nil {
			_, _ = io.CopyN(io.Discard, body, maxException)
			return body.exception(err)
		}
		if err := scanBlock(&block, dest, row); err != nil {
			return rowError{err}
		}
	}
}

// mayBeNative reports whether headers fit an answer in the Native format. A proxy may drop the format's header.
func mayBeNative(header http.Header) bool {
	if format := header.Get(formatHeader); format != "" {
		return format == "Native"
	}
	contentType := header.Get("Content-Type")
	return !strings.HasPrefix(contentType, "text/") && !strings.HasPrefix(contentType, "application/json")
}

// scanBlock scans each row of a block into dest, and calls row.
func scanBlock(block *proto.Block, dest []any, row func() error) error {
	rows := block.Rows()
	if rows == 0 {
		return nil
	}
	dest, err := scanTargets(block.ColumnsNames(), dest)
	if err != nil {
		return err
	}
	if len(block.Columns) != len(dest) {
		return fmt.Errorf("the answer has %d columns instead of %d", len(block.Columns), len(dest))
	}
	for i := range rows {
		for j, c := range block.Columns {
			if err := c.ScanRow(dest[j], i); err != nil {
				return fmt.Errorf("column %s: %w", c.Name(), err)
			}
		}
		if err := row(); err != nil {
			return err
		}
	}
	return nil
}

// readNothing waits for the end of a statement whose rows are of no interest.
func readNothing(response *http.Response) error {
	body := &tailReader{Reader: response.Body}
	_, err := io.Copy(io.Discard, body)
	return body.exception(err)
}

// readFailure returns the error that a status other than 200 stands for.
func readFailure(response *http.Response) error {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	if to, err := response.Location(); err == nil {
		return gatewayError(fmt.Sprintf("redirects to %s://%s%s (%s), where chtrace does not follow. "+
			"If that is the server, name it in the DSN", to.Scheme, to.Host, to.EscapedPath(), status))
	}
	body := &tailReader{Reader: response.Body}
	_, _ = io.CopyN(io.Discard, body, 16<<20) // rows may precede the error
	var err error = gatewayError("answered " + status + ". Check the DSN's port, path, user and password, " +
		"and the log of any proxy")
	text := body.tail
	header := response.Header.Get(codeHeader)
	if code, bad := strconv.ParseInt(header, 10, 32); bad == nil {
		err = &clickhouse.Exception{Code: int32(code), Message: status}
		text = text[max(0, bytes.Index(text, []byte("Code: "+header))):]
	}
	if exceptionStart.Match(text) {
		return parseException(text, err)
	}
	return err
}

// parseException returns the exception that a text holds. If it holds none, the result is otherwise.
func parseException(text []byte, otherwise error) error {
	m := exceptionText.FindSubmatch(text)
	if m == nil {
		return otherwise
	}
	code, err := strconv.ParseInt(string(m[1]), 10, 32)
	if err != nil {
		return otherwise
	}
	return &clickhouse.Exception{Code: int32(code), Message: string(bytes.TrimSpace(m[2]))}
}

// A tailReader keeps the last bytes read, and repeats its first error: net/http
// may report a cut only once, and a plain end from then on.
type tailReader struct {
	io.Reader
	tail []byte
	err  error
}

func (r *tailReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.Reader.Read(p)
		if excess := len(r.tail) - 2*maxException; excess > 2*maxException {
			r.tail = append(r.tail[:0], r.tail[excess:]...)
		}
		r.tail = append(r.tail, p[:n]...)
	}
	return n, r.err
}

// exception returns the error that the server wrote at the end of its answer, if it did.
func (r *tailReader) exception(otherwise error) error {
	if _, text, found := bytes.Cut(r.tail, []byte(exceptionMarker)); found {
		return parseException(text, io.ErrUnexpectedEOF)
	}
	return otherwise
}
