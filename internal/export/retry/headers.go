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
	name, value := parts[1], strings.TrimSpace(parts[2])
	// Without quotes the token is the next argument, and would go to the server as a query id.
	if strings.EqualFold(name, "Authorization") && slices.Contains([]string{"", "basic", "bearer"}, strings.ToLower(value)) {
		return errors.New("the Authorization header has no credentials. Put quotes around the whole header")
	}
	h.Set(name, value)
	return nil
}

// BasicAuth returns what follows "Basic" in an Authorization header.
func BasicAuth(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// secretsOf lists what a receiver might echo and a message must not, longest first.
func secretsOf(u *url.URL, h http.Header) (secrets []string) {
	if u.User != nil {
		password, _ := u.User.Password()
		// A user without a password is a token.
		secrets = append(secrets, cmp.Or(password, u.User.Username()), BasicAuth(u.User.Username(), password))
	}
	if user, password, ok := (&http.Request{Header: h}).BasicAuth(); ok {
		secrets = append(secrets, cmp.Or(password, user))
	}
	secrets = append(secrets, u.RawQuery)
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	for name, values := range h {
		if !strings.HasPrefix(name, "Content-") {
			// A value may have parts, as a cookie does.
			secrets = append(secrets, strings.FieldsFunc(strings.Join(values, " "), func(r rune) bool { return strings.ContainsRune(` ,;="`, r) })...)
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
