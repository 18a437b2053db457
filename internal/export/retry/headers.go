package retry

import (
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// headerLine matches a header's name, a colon or an equals sign, and its value.
var headerLine = regexp.MustCompile("(?s)^\\s*([-!#$%&'*+.^_`|~0-9A-Za-z]+)\\s*[:=](.*)$")

// SetHeader sets a header that a user typed as "Name: value" or "Name=value".
// Its errors quote nothing of the text, which may be a secret.
func SetHeader(h http.Header, typed string) error {
	malformed := errors.New("a header must be NAME=VALUE, on one line")
	parts := headerLine.FindStringSubmatch(typed)
	if parts == nil {
		return malformed
	}
	name := parts[1]
	value := strings.TrimSpace(parts[2])
	if strings.ContainsFunc(value, unicode.IsControl) {
		return malformed
	}
	// Without quotes the token is the next argument, and would go to the server as a query id.
	lacksToken := slices.Contains([]string{"", "basic", "bearer"}, strings.ToLower(value))
	if strings.EqualFold(name, "Authorization") && lacksToken {
		return errors.New("the Authorization header has no credentials. Put quotes around the whole header")
	}
	h.Set(name, value)
	return nil
}

// BasicAuth returns what follows "Basic" in an Authorization header.
func BasicAuth(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}
