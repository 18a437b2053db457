package retry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxRetryAfter limits the Retry-After header, so that a wrong date cannot stop an export for good.
const maxRetryAfter = time.Hour

// ErrTooManyFaults says that a body has reached [Policy.MaxFaults]. The receiver may have stored part of it.
var ErrTooManyFaults = errors.New("the receiver failed at every attempt")

// A StatusError is an answer with a status other than 2xx.
type StatusError struct {
	Code       int
	text       string
	retryAfter time.Duration // the wait that the receiver asked for, if any
	fault      bool          // by [Options.IsFault]
}

func (e *StatusError) Error() string { return e.text }

// newStatusError describes a refusal, and quotes the start of its body with the secrets hidden.
func (c *Client) newStatusError(resp *http.Response, body []byte) error {
	reason := string(body)
	if c.options.Explain != nil {
		reason = c.options.Explain(body)
	}
	reason = strings.TrimSpace(c.Redact(reason))

	text := fmt.Sprintf("%s answered %d %s", c.publicURL, resp.StatusCode, http.StatusText(resp.StatusCode))
	switch {
	case resp.StatusCode/100 == 3:
		text += ". Redirects are not followed: name the final address as the endpoint"
	case reason != "":
		text += fmt.Sprintf(": %.300q", reason)
	}
	wait := parseRetryAfter(resp.Header.Get("Retry-After"), time.Now())
	fault := c.options.IsFault != nil && c.options.IsFault(resp.StatusCode, body)
	return &StatusError{Code: resp.StatusCode, text: text, retryAfter: wait, fault: fault}
}

// parseRetryAfter reads a number of seconds or a date. It returns 0 for anything else.
func parseRetryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}

// A sendError is a failure to get an HTTP answer. It has a text of its own,
// because its cause may quote what the receiver sent instead, secrets included.
type sendError struct {
	text  string
	cause error
}

func (e sendError) Error() string { return e.text }
func (e sendError) Unwrap() error { return e.cause }

func (c *Client) newSendError(cause error) error {
	if urlErr, ok := errors.AsType[*url.Error](cause); ok {
		cause = urlErr.Err // urlErr quotes the whole URL
	}
	text := fmt.Sprintf("cannot send to %s: %.300s", c.publicURL, c.Redact(cause.Error()))
	return sendError{text: text, cause: cause}
}

// isTemporary reports whether another attempt may succeed. It may if the receiver
// is busy or cannot be reached, but not if either side refuses the other's TLS.
func isTemporary(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		switch status.Code {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	// This is how crypto/tls reports an alert from the other side.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return false
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted && !errors.Is(err, http.ErrSchemeMismatch)
}

func isFault(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.fault
}
