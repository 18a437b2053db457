// Package retry posts to a receiver that the user named, and tries again while it is busy or away.
package retry

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/chtrace/chtrace/internal/core/option"
)

const (
	firstWait   = 250 * time.Millisecond
	longestWait = 30 * time.Second
	// longestAsked bounds Retry-After, so that a wrong date cannot stop an export for good.
	longestAsked = time.Hour
	largestReply = 1 << 20
)

// A Policy says how long to wait for a receiver.
type Policy struct {
	// Timeout bounds one attempt, and must be above zero.
	Timeout time.Duration
	// Patience bounds the time spent on one body, unless Forever is set. Zero allows one attempt.
	Patience time.Duration
	Forever  bool
	// Grace is how long an attempt under way may still take once its context has ended.
	Grace time.Duration
	// OnRetry, if set, hears of each failure that is followed by another attempt.
	OnRetry func(err error, wait time.Duration)
}

// Options describe a receiver.
type Options struct {
	Policy
	URL    string
	Header http.Header
	TLS    *tls.Config // nil trusts the system's authorities
	// Explain, if set, turns the body of a refusal into text.
	Explain func(body []byte) string
}

// A Client posts to one URL. It follows no redirect, and its errors hold no
// header value and nothing of the URL's user or query.
type Client struct {
	o       Options
	http    *http.Client
	shown   string
	secrets []string
}

// A StatusError is an answer other than success.
type StatusError struct {
	Code int
	text string
	wait time.Duration
}

func (e *StatusError) Error() string { return e.text }

// New checks the options. It contacts nobody.
func New(o Options) (*Client, error) {
	u, err := url.Parse(o.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the endpoint must be a full URL, such as https://host:port/path")
	}
	// Part of such a password would be taken for the host, and be contacted and shown.
	if strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return nil, errors.New("the endpoint has an @ after its host. Write it as %40, or else percent-encode any of / ? # in the password")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = o.TLS
	return &Client{o: o, shown: u.Scheme + "://" + u.Host + u.EscapedPath(), secrets: secretsOf(u, o.Header), http: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// String is the URL without its secrets.
func (c *Client) String() string { return c.shown }

// Post returns the body of the answer once the receiver has accepted.
func (c *Client) Post(ctx context.Context, body []byte) ([]byte, error) {
	start := time.Now()
	for backOff := firstWait; ; backOff = min(2*backOff, longestWait) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		reply, err := c.attempt(ctx, body)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !passing(err) {
			return nil, err
		}
		wait := backOff/2 + rand.N(backOff/2)
		if status, ok := errors.AsType[*StatusError](err); ok {
			wait = max(wait, status.wait)
		}
		if !c.o.Forever && time.Since(start)+wait > c.o.Patience {
			return nil, fmt.Errorf("%w. Gave up after %s; check the endpoint and the receiver", err, time.Since(start).Round(time.Second))
		}
		if c.o.OnRetry != nil {
			c.o.OnRetry(err, wait)
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (c *Client) attempt(ctx context.Context, body []byte) ([]byte, error) {
	silent := fmt.Errorf("no answer within %s ("+option.SendTimeout+")", c.o.Timeout)
	lenient, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), c.o.Timeout, silent)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(c.o.Grace, cancel) })()
	req, err := http.NewRequestWithContext(lenient, http.MethodPost, c.o.URL, bytes.NewReader(body))
	if err != nil {
		return nil, c.unreachable(err)
	}
	req.Header.Set("User-Agent", "chtrace")
	for name, values := range c.o.Header {
		req.Header[name] = values
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.unreachable(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, largestReply))
	if resp.StatusCode/100 != 2 {
		return nil, c.refusal(resp, reply)
	}
	if err != nil {
		return nil, c.unreachable(err)
	}
	return reply, nil
}

// A sendError is a failure to get an answer. Its cause may quote what came instead, and so a secret.
type sendError struct {
	text  string
	cause error
}

func (e sendError) Error() string { return e.text }
func (e sendError) Unwrap() error { return e.cause }

func (c *Client) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return sendError{fmt.Sprintf("cannot send to %s: %.300s", c.shown, c.Redact(err.Error())), err}
}

func (c *Client) refusal(resp *http.Response, reply []byte) error {
	text := fmt.Sprintf("%s answered %d %s", c.shown, resp.StatusCode, http.StatusText(resp.StatusCode))
	said := string(reply)
	if c.o.Explain != nil {
		said = c.o.Explain(reply)
	}
	if resp.StatusCode/100 == 3 {
		text += ". Redirects are not followed: name the final address as the endpoint"
	} else if said = strings.TrimSpace(c.Redact(said)); said != "" {
		text += fmt.Sprintf(": %.300q", said)
	}
	return &StatusError{Code: resp.StatusCode, text: text, wait: retryAfter(resp.Header.Get("Retry-After"), time.Now())}
}

// passing reports whether waiting may help. It does not with a certificate that either side refuses.
func passing(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		switch status.Code {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			return true
		}
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return false
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted && !errors.Is(err, http.ErrSchemeMismatch)
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, longestAsked)
	}
	if t, err := http.ParseTime(header); err == nil {
		return min(t.Sub(now), longestAsked)
	}
	return 0
}
