package retry

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var headerLine = regexp.MustCompile("(?s)^\\s*([-!#$%&'*+.^_`|~0-9A-Za-z]+)\\s*[:=](.*)$")

// SetHeader sets a header typed as "Name: value" or "Name=value". Its error quotes neither.
func SetHeader(h http.Header, typed string) error {
	parts := headerLine.FindStringSubmatch(typed)
	if parts == nil || strings.ContainsFunc(strings.TrimSpace(parts[2]), unicode.IsControl) {
		return errors.New("a header must be NAME=VALUE, on one line")
	}
	h.Set(parts[1], strings.TrimSpace(parts[2]))
	return nil
}

// secretsOf lists what a receiver might echo and a message must not, longest first.
func secretsOf(u *url.URL, h http.Header) (secrets []string) {
	if password, ok := u.User.Password(); ok {
		secrets = append(secrets, password, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	secrets = append(secrets, u.RawQuery)
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	for name, values := range h {
		if !strings.HasPrefix(name, "Content-") {
			secrets = append(secrets, strings.Fields(strings.Join(values, " "))...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	// Hiding a value such as 1 would garble every message.
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < 4 })
}

// Redact hides the client's credentials in a text from the receiver.
func (c *Client) Redact(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}
