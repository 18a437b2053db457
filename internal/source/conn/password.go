package conn

import (
	"net/url"
	"regexp"
	"strings"
)

var dsnWithPassword = regexp.MustCompile(`(?s)^(\S*=)?\s*(?i:clickhouse|tcp|https?)://(\S*?:.*@|.*password=)`)

// HoldsPassword reports whether a word of a command line is a DSN, well formed or not, with a password.
func HoldsPassword(word string) bool { return dsnWithPassword.MatchString(word) }

// WithoutPasswords removes the server's and the proxy's password from a DSN that [ParseDSN] accepts,
// and reports whether it had the server's. It avoids url.Parse, which refuses lists of hosts.
func WithoutPasswords(dsn string) (safe string, had bool) {
	safe, query, _ := strings.Cut(strings.TrimSpace(dsn), "?")
	if at := strings.LastIndexByte(safe, '@'); at >= 0 {
		scheme, login, _ := strings.Cut(safe[:at], "://")
		user, password, _ := strings.Cut(login, ":")
		safe = scheme + "://" + user + safe[at:]
		had = password != ""
	}
	values, _ := url.ParseQuery(query)
	had = had || values.Get("password") != ""
	values.Del("password")
	if proxy := values.Get("http_proxy"); proxy != "" {
		proxy, _ = WithoutPasswords(proxy)
		values.Set("http_proxy", proxy)
	}
	if len(values) > 0 {
		safe += "?" + values.Encode()
	}
	return safe, had
}
