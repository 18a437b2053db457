package pyroscope

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/export/retry"
)

const (
	pushPath = "/push.v1.PusherService/Push"
	// maxAge is how old a profile may be, by Pyroscope's default.
	maxAge = time.Hour
)

// DefaultTimeout bounds an attempt if the retry policy has no timeout.
const DefaultTimeout = 30 * time.Second

// A Client pushes to one Pyroscope.
type Client struct {
	*retry.Client
	// Accepted counts the profiles that Pyroscope has accepted.
	Accepted int

	now func() time.Time
	// These count the profiles that were older than maxAge.
	oldAccepted int
	oldRefused  int
	lastRefusal error // of such profiles
}

// Settings say where Pyroscope is, and who pushes.
type Settings struct {
	// Endpoint is a URL, with or without the Push API's path.
	Endpoint       string
	Headers        []string // as typed
	Tenant         string
	User, Password string
	// Clock tells the time, by which a profile's age is judged. Nil is the real clock.
	Clock func() time.Time
}

// NewClient checks the settings. It contacts nobody.
func NewClient(s Settings, policy retry.Policy) (*Client, error) {
	header, err := s.header()
	if err != nil {
		return nil, err
	}
	policy.Timeout = cmp.Or(policy.Timeout, DefaultTimeout)
	client, err := retry.New(retry.Options{
		Policy:  policy,
		URL:     s.pushURL(),
		Header:  header,
		Explain: explainRefusal,
		IsFault: isFault,
	})
	if err != nil {
		return nil, err
	}
	return &Client{Client: client, now: env.Env{Clock: s.Clock}.Now}, nil
}

// pushURL returns the endpoint with the Push API's path. One that is no URL is left for [retry.New] to refuse.
func (s Settings) pushURL() string {
	u, err := url.Parse(s.Endpoint)
	if err != nil || strings.HasSuffix(u.Path, pushPath) {
		return s.Endpoint
	}
	return u.JoinPath(pushPath).String()
}

func (s Settings) header() (http.Header, error) {
	typed := slices.Clone(s.Headers)
	if s.Tenant != "" {
		typed = append(typed, "X-Scope-OrgID="+s.Tenant)
	}
	header := http.Header{}
	for _, h := range typed {
		if err := retry.SetHeader(header, h); err != nil {
			return nil, fmt.Errorf("%w. Check "+option.Header+" and "+option.Tenant, err)
		}
	}
	if s.User != "" {
		header.Set("Authorization", "Basic "+retry.BasicAuth(s.User, s.Password))
	}
	header.Set("Content-Type", "application/json")
	return header, nil
}

// A connectError is the body of a refusal in the Connect protocol.
type connectError struct{ Code, Message string }

// parseRefusal returns the zero value for a body of another kind.
func parseRefusal(body []byte) connectError {
	var e connectError
	if json.Unmarshal(body, &e) != nil {
		return connectError{}
	}
	return e
}

// explainRefusal returns the message of an error in the Connect protocol, or else the whole body.
func explainRefusal(body []byte) string { return cmp.Or(parseRefusal(body).Message, string(body)) }

// isFault reports whether Grafana Alloy would try a push again after a refusal.
func isFault(status int, body []byte) bool {
	switch status {
	case http.StatusRequestTimeout:
		return true
	case http.StatusConflict:
		return parseRefusal(body).Code == "aborted"
	case http.StatusNotImplemented: // Connect's "unimplemented": the endpoint is wrong
		return false
	}
	return status >= http.StatusInternalServerError
}

// Push sends all of a window. It fails if any profile was refused, though only after the newer ones are sent.
func (c *Client) Push(ctx context.Context, w *Window) error {
	skipNone := func(part) bool { return false }
	err := w.eachBatch(skipNone, func(parts []part) error { return c.push(ctx, parts) })
	if err == nil && c.oldRefused > 0 {
		return fmt.Errorf("the receiver refused %s", human.Count(c.oldRefused, "profile"))
	}
	return err
}

// push sends parts of one interval in one request. A refusal of old ones
// is only counted, so that it does not keep newer ones from being sent.
func (c *Client) push(ctx context.Context, parts []part) error {
	body, err := encode(parts)
	if err != nil {
		return err
	}
	reply, err := c.Post(ctx, body)
	old := c.now().Sub(parts[0].Start) > maxAge
	if old && isBadRequest(err) {
		c.oldRefused += len(parts)
		c.lastRefusal = err
		return nil
	}
	if err != nil {
		return err
	}
	// A login page, or Grafana in Pyroscope's place, answers 200 too.
	if len(reply) > 0 && !json.Valid(reply) {
		return fmt.Errorf("%s does not answer as Pyroscope's Push API does. Check the endpoint", c)
	}
	c.Accepted += len(parts)
	if old {
		c.oldAccepted += len(parts)
	}
	return nil
}

func isBadRequest(err error) bool {
	status, ok := errors.AsType[*retry.StatusError](err)
	return ok && status.Code == http.StatusBadRequest
}

// Notices tells of the profiles so far that were over an hour old.
func (c *Client) Notices() []chtrace.Notice {
	var notices []chtrace.Notice
	if c.oldAccepted > 0 {
		notices = append(notices, notice.New(notice.ProfilesOld,
			"Some profiles are over an hour old, and were accepted. "+
				"Pyroscope refuses such profiles by default, so if a proxy answered for it, check that they arrived."))
	}
	if c.oldRefused > 0 {
		notices = append(notices, notice.New(notice.ProfilesExpired,
			"Refused, and over an hour old: %s (%v). Raise Pyroscope's reject_older_than to push old rows.",
			human.Count(c.oldRefused, "profile"), c.lastRefusal))
	}
	return notices
}

// encode returns a push.v1.PushRequest as JSON.
func encode(parts []part) ([]byte, error) {
	type pair struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	type sample struct {
		RawProfile []byte `json:"rawProfile"`
	}
	type series struct {
		Labels  []pair   `json:"labels"`
		Samples []sample `json:"samples"`
	}
	all := make([]series, len(parts))
	zip := gzip.NewWriter(nil)
	for i, p := range parts {
		for _, name := range slices.Sorted(maps.Keys(p.Labels)) {
			all[i].Labels = append(all[i].Labels, pair{name, p.Labels[name]})
		}
		var zipped bytes.Buffer
		zip.Reset(&zipped)
		_, writeErr := zip.Write(p.raw)
		if err := errors.Join(writeErr, zip.Close()); err != nil {
			return nil, err
		}
		all[i].Samples = []sample{{zipped.Bytes()}}
	}
	return json.Marshal(map[string]any{"series": all})
}
