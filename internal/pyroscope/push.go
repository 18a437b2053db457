package pyroscope

import (
	"bytes"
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
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/retry"
)

const (
	pushPath = "/push.v1.PusherService/Push"
	// maxAge is how old a profile may be, by Pyroscope's default.
	maxAge = time.Hour
)

// A Client pushes to one Pyroscope.
type Client struct {
	*retry.Client
	// Accepted counts profiles, and Expired those that were refused when they were over an hour old.
	Accepted, Expired int

	old     int
	refusal error
}

// NewClient takes the URL of Pyroscope, with or without the Push API's path.
func NewClient(o retry.Options) (*Client, error) {
	if u, err := url.Parse(o.URL); err == nil && !strings.HasSuffix(u.Path, pushPath) {
		o.URL = u.JoinPath(pushPath).String()
	}
	header := http.Header{}
	maps.Copy(header, o.Header)
	header.Set("Content-Type", "application/json")
	o.Header = header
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

// Push sends parts of one interval in one request. A refusal of expired
// ones is only counted, so that it does not keep newer ones from being sent.
func (c *Client) Push(ctx context.Context, parts []Part) error {
	body, err := encode(parts)
	if err != nil {
		return err
	}
	reply, err := c.Post(ctx, body)
	old := time.Since(parts[0].Start) > maxAge
	if status, ok := errors.AsType[*retry.StatusError](err); ok && old && status.Code == http.StatusBadRequest {
		c.Expired, c.refusal = c.Expired+len(parts), err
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
		notices = append(notices, notice.Assumed("profiles-old", "Some profiles are over an hour old, and were accepted. "+
			"Pyroscope refuses such profiles by default, so if a proxy answered for it, check that they arrived."))
	}
	if c.Expired > 0 {
		notices = append(notices, notice.Missing("profiles-expired", "Refused, and over an hour old: %s (%v). "+
			"Raise Pyroscope's reject_older_than to push old rows.", notice.Count(c.Expired, "profile"), c.refusal))
	}
	return notices
}

// encode writes a push.v1.PushRequest as JSON.
func encode(parts []Part) ([]byte, error) {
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
