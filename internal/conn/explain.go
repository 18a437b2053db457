package conn

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// The server's error codes that chtrace acts on.
const (
	BadArguments         = 36
	UnknownIdentifier    = 47
	UnknownTable         = 60
	SyntaxError          = 62
	ReadOnly             = 164
	unknownUser          = 192
	wrongPassword        = 193
	requiredPassword     = 194
	DuplicateQueryID     = 216
	ThrownByQuery        = 395
	SettingConstrained   = 452
	AccessDenied         = 497
	authenticationFailed = 516
)

// A ServerError is an exception that the server sent.
type ServerError struct {
	Address string
	Code    int
	Message string
}

func (e *ServerError) Error() string {
	return fmt.Sprintf("%s answered with error %d: %s", e.Address, e.Code, e.Message)
}

// HasCode reports whether err is the server's, with one of the codes.
func HasCode(err error, codes ...int) bool {
	e, ok := errors.AsType[*ServerError](err)
	return ok && slices.Contains(codes, e.Code)
}

// Refused reports whether the server itself answered with err, rather than
// the connection failing.
func Refused(err error) bool {
	_, ok := errors.AsType[*ServerError](err)
	return ok
}

// Reason returns the first sentence or so of an error, for use inside a notice.
func Reason(err error) string {
	if e, ok := errors.AsType[*ServerError](err); ok {
		line, _, _ := strings.Cut(e.Message, "\n")
		line, _, _ = strings.Cut(line, " (version ")
		return strings.TrimRight(line, ". ")
	}
	return err.Error()
}

const ports = "ClickHouse's usual ports are 9000 (clickhouse://), 9440 (with --secure), 8123 (http://) and 8443 (https://)"

func (c *Conn) timedOut() error {
	return fmt.Errorf("%s did not answer within %s. Check that the server is well, select fewer rows, or raise --timeout", c.Address(), c.options.ReadTimeout)
}

// explain turns the driver's error into one that names the cause and a next step.
func (c *Conn) explain(err error) error {
	address := c.Address()
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		if slices.Contains([]int32{unknownUser, wrongPassword, requiredPassword, authenticationFailed}, e.Code) && !strings.Contains(e.Message, "Received from") {
			return fmt.Errorf("%s refused the user %q: wrong password, or no such user. Check --user and --password, or the DSN",
				address, cmp.Or(c.options.Auth.Username, "default"))
		}
		return &ServerError{address, int(e.Code), e.Message}
	}
	if e, ok := errors.AsType[gatewayError](err); ok {
		return fmt.Errorf("%s %w", address, e)
	}
	// The URL holds every parameter.
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return fmt.Errorf("cannot connect to %s: %w. Name the server with --host and --port or --dsn, or read a dump with --input", address, e.Err)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w. Name its certificate authority with --ca-file, or skip the check with --accept-invalid-certificate", address, e.Err)
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return fmt.Errorf("%s did not answer within %s of connecting. Check that the server is up and that the port fits the protocol: %s",
			address, c.options.DialTimeout, ports)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return fmt.Errorf("%s refused the TLS connection: %w. If it wants a client certificate, pass --cert-file and --key-file", address, e.Err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("%s closed the connection before its answer was complete. Check that the server is up and that the port fits the protocol: %s", address, ports)
	}
	return fmt.Errorf("cannot talk to %s: %w. Check that the port fits the protocol: %s", address, err, ports)
}
