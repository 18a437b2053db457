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

	"github.com/chtrace/chtrace/internal/core/option"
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

// A serverError is an exception that the server sent.
type serverError struct {
	address string
	code    int
	message string
}

// replicaFailures are the codes of a connection between servers that ends early, fails, times out or is refused.
var replicaFailures = []int{32, 33, 209, 210, 279}

func (e *serverError) Error() string {
	if ReplicaFailed(e) {
		return fmt.Sprintf("%s lost a replica during the read. Try again, which leaves out one that is dead. Its error %d was: %s", e.address, e.code, e.message)
	}
	return fmt.Sprintf("%s answered with error %d: %s", e.address, e.code, e.message)
}

// HasCode reports whether err is the server's, with one of the codes.
func HasCode(err error, codes ...int) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && slices.Contains(codes, e.code)
}

// ReplicaFailed reports whether err is the server's word that it could not reach another.
func ReplicaFailed(err error) bool { return HasCode(err, replicaFailures...) }

// Refused reports whether the server declined a statement, rather than a
// connection failing: ours to it, or its own to a replica.
func Refused(err error) bool {
	_, ok := errors.AsType[*serverError](err)
	return ok && !ReplicaFailed(err)
}

// Reason returns the first sentence or so of an error, for use inside a notice.
func Reason(err error) string {
	if e, ok := errors.AsType[*serverError](err); ok {
		line, _, _ := strings.Cut(e.message, "\n")
		line, _, _ = strings.Cut(line, " (version ")
		return strings.TrimRight(line, ". ")
	}
	return err.Error()
}

const ports = "ClickHouse's usual ports are 9000 (clickhouse://), 9440 (with " + option.Secure + "), 8123 (http://) and 8443 (https://)"

func (c *Conn) timedOut() error {
	return fmt.Errorf("%s did not answer within %s. Check that the server and its replicas are well, select fewer rows, or raise "+option.Timeout, c.Address(), c.options.ReadTimeout)
}

// explain turns the driver's error into one that names the cause and a next step.
func (c *Conn) explain(err error) error {
	address := c.Address()
	if e, ok := errors.AsType[*clickhouse.Exception](err); ok {
		if slices.Contains([]int32{unknownUser, wrongPassword, requiredPassword, authenticationFailed}, e.Code) && !strings.Contains(e.Message, "Received from") {
			user, _, joined := strings.Cut(cmp.Or(c.options.Auth.Username, "default"), ":")
			if joined {
				user += ":…" // the rest is likely a password
			}
			return fmt.Errorf("%s refused the user %q: wrong password, or no such user. Check "+option.User+" and "+option.Password+", or the DSN", address, user)
		}
		return &serverError{address, int(e.Code), e.Message}
	}
	if e, ok := errors.AsType[gatewayError](err); ok {
		return fmt.Errorf("%s %w", address, e)
	}
	// The URL holds every parameter.
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "dial" {
		return fmt.Errorf("cannot connect to %s: %w. Name the server with "+option.Host+" and "+option.Port+" or "+option.DSN+", or read a dump with "+option.Input, address, e.Err)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("cannot trust %s: %w. Name its certificate authority with "+option.CAFile+", or skip the check with "+option.AcceptInvalidCertificate, address, e.Err)
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return fmt.Errorf("%s did not answer within %s of connecting. Check that the server is up and that the port fits the protocol: %s",
			address, c.options.DialTimeout, ports)
	}
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return fmt.Errorf("%s refused the TLS connection: %w. If it wants a client certificate, pass "+option.CertFile+" and "+option.KeyFile, address, e.Err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("%s closed the connection before its answer was complete. Check that the server is up and that the port fits the protocol: %s", address, ports)
	}
	return fmt.Errorf("cannot talk to %s: %w. Check that the port fits the protocol: %s", address, err, ports)
}
