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

// DefaultTimeout bounds an attempt under a policy that does not.
const DefaultTimeout = 30 * time.Second

// A Client pushes to one Pyroscope.
type Client struct {
	*retry.Client
	// Accepted counts profiles.
	Accepted int

	// Of the profiles that were over an hour old, old counts the accepted and expired the refused.
	old, expired int
	refusal      error
}

// Settings say where Pyroscope is, and who pushes.
type Settings struct {
	// Endpoint is a URL, with or without the Push API's path.
	Endpoint       string
	Headers        []string // as typed
	Tenant         string
	User, Password string
}

// NewClient contacts nobody.
func NewClient(s Settings, policy retry.Policy) (*Client, error) {
	policy.Timeout = cmp.Or(policy.Timeout, DefaultTimeout)
	o := retry.Options{Policy: policy, URL: s.Endpoint, Header: http.Header{}}
	if u, err := url.Parse(o.URL); err == nil && !strings.HasSuffix(u.Path, pushPath) {
		o.URL = u.JoinPath(pushPath).String()
	}
	typed := slices.Clone(s.Headers)
	if s.Tenant != "" {
		typed = append(typed, "X-Scope-OrgID="+s.Tenant)
	}
	for _, h := range typed {
		if err := retry.SetHeader(o.Header, h); err != nil {
			return nil, fmt.Errorf("%w. Check "+option.Header+" and "+option.Tenant, err)
		}
	}
	if s.User != "" {
		o.Header.Set("Authorization", "Basic "+retry.BasicAuth(s.User, s.Password))
	}
	o.Header.Set("Content-Type", "application/json")
	o.Explain = func(body []byte) string {
		var connectError struct{ Message string }
		if json.Unmarshal(body, &connectError) == nil && connectError.Message != "" {
			return connectError.Message
		}
		return string(body)
	}
	c, err := retry.New(o)
	return &Client{Client: c}, err
}

// Push sends all of a window. It fails if any profile was refused, though only after the newer ones are sent.
func (c *Client) Push(ctx context.Context, w *Window) error {
	err := w.pushes(func(part) bool { return false }, func(parts []part) error { return c.push(ctx, parts) })
	if err == nil && c.expired > 0 {
		return fmt.Errorf("the receiver refused %s", human.Count(c.expired, "profile"))
	}
	return err
}

// push sends parts of one interval in one request. A refusal of expired
// ones is only counted, so that it does not keep newer ones from being sent.
func (c *Client) push(ctx context.Context, parts []part) error {
	body, err := encode(parts)
	if err != nil {
		return err
	}
	reply, err := c.Post(ctx, body)
	old := time.Since(parts[0].Start) > maxAge
	if status, ok := errors.AsType[*retry.StatusError](err); ok && old && status.Code == http.StatusBadRequest {
		c.expired, c.refusal = c.expired+len(parts), err
		return nil
	} else if err != nil {
		return err
	}
	// A login page, or Grafana in Pyroscope's place, answers 200 too.
	if len(reply) > 0 && !json.Valid(reply) {
		return fmt.Errorf("%s does not answer as Pyroscope's Push API does. Check the endpoint", c)
	}
	if c.Accepted += len(parts); old {
		c.old += len(parts)
	}
	return nil
}

// Notices tells of the profiles so far that were over an hour old.
func (c *Client) Notices() (notices []chtrace.Notice) {
	if c.old > 0 {
		notices = append(notices, notice.New(notice.ProfilesOld, "Some profiles are over an hour old, and were accepted. "+
			"Pyroscope refuses such profiles by default, so if a proxy answered for it, check that they arrived."))
	}
	if c.expired > 0 {
		notices = append(notices, notice.New(notice.ProfilesExpired, "Refused, and over an hour old: %s (%v). "+
			"Raise Pyroscope's reject_older_than to push old rows.", human.Count(c.expired, "profile"), c.refusal))
	}
	return notices
}

// encode writes a push.v1.PushRequest as JSON.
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
		_, err := zip.Write(p.raw)
		if err = errors.Join(err, zip.Close()); err != nil {
			return nil, err
		}
		all[i].Samples = []sample{{zipped.Bytes()}}
	}
	return json.Marshal(map[string]any{"series": all})
}
