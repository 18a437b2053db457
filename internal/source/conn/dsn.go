package conn

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// DefaultConnectTimeout limits the wait for a peer that has accepted the connection, where
	// the options do not. An idle ClickHouse Cloud service holds the handshake for 20 to 30 s.
	DefaultConnectTimeout = time.Minute
	// DefaultTimeout limits a statement where the options do not.
	DefaultTimeout = 5 * time.Minute
)

// ParseDSN reads clickhouse-go's URL. Unlike the driver, it infers TLS from
// https and by [ImpliesTLS], and takes the path of an HTTP URL for a proxy's
// prefix. Its errors never quote the URL, which may hold a password.
func ParseDSN(dsn string) (*clickhouse.Options, error) {
	dsn = strings.TrimSpace(dsn)
	scheme, rest, _ := strings.Cut(dsn, "://")
	if !slices.Contains([]string{"clickhouse", "tcp", "http", "https"}, scheme) {
		return nil, errors.New("the DSN must begin with clickhouse://, http:// or https://")
	}
	location, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(location, "/")
	firstAddress, _, _ := strings.Cut(afterLogin(authority), ",")
	values, badQuery := url.ParseQuery(query)
	impliesTLS := scheme == "https" || scheme != "http" && ImpliesTLS(firstAddress)
	if impliesTLS && !values.Has("secure") {
		dsn = scheme + "://" + location + "?secure=true&" + query
	}
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil || badQuery != nil || passwordMisplaced(rest) {
		return nil, errors.New("the DSN is not a valid URL: write it as clickhouse://user:password@host:port, " +
			"with any of / ? # @ % & ; in the password percent-encoded")
	}
	if options.Protocol == clickhouse.HTTP && options.HttpUrlPath == "" && path != "" {
		path, _ = url.PathUnescape(path) // the driver has accepted it
		options.HttpUrlPath = "/" + path
		options.Auth.Database = values.Get("database")
	}
	return options, nil
}

// afterLogin returns what follows "user:password@", or all of s if it has no login.
func afterLogin(s string) string { return s[strings.LastIndexByte(s, '@')+1:] }

// SplitAddress splits host:port. The port is empty if the address has none.
func SplitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

// ImpliesTLS reports whether clickhouse-client would use TLS for an address without being told to.
func ImpliesTLS(address string) bool {
	host, port := SplitAddress(address)
	inDomain := func(domain string) bool { return strings.HasSuffix(strings.ToLower(host), domain) }
	return port == "9440" || slices.ContainsFunc(cloudDomains, inDomain)
}

// cloudDomains are those that clickhouse-client takes for ClickHouse Cloud.
var cloudDomains = []string{".clickhouse.cloud", ".clickhouse-staging.com", ".clickhouse-dev.com"}

// passwordMisplaced reports whether a password has got into another part of the URL,
// where it would be shown: an unescaped /, ? or # has cut it short, or password=
// follows the wrong separator.
func passwordMisplaced(afterScheme string) bool {
	authorityEnd := strings.IndexAny(afterScheme+"/", "/?#")
	path, query, _ := strings.Cut(afterScheme[authorityEnd:], "?")
	for field := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(field, "=")
		if name != "password" && strings.Contains(field, "password=") {
			return true
		}
		if strings.Contains(field, "@") && !slices.Contains([]string{"username", "password", "http_proxy"}, name) {
			return true
		}
	}
	location, _, _ := strings.Cut(afterScheme, "?")
	return strings.Contains(path, "@") || strings.Contains(afterLogin(location), "password=")
}

// setDefaults fills in the ports and time limits that options leave open.
func setDefaults(o *clickhouse.Options) {
	for i, address := range o.Addr {
		host, port := SplitAddress(address)
		o.Addr[i] = net.JoinHostPort(host, cmp.Or(port, defaultPort(o)))
	}
	o.ReadTimeout = cmp.Or(o.ReadTimeout, DefaultTimeout)
	o.DialTimeout = cmp.Or(o.DialTimeout, min(DefaultConnectTimeout, o.ReadTimeout))
}

func defaultPort(o *clickhouse.Options) string {
	plain, secure := "8123", "8443"
	if o.Protocol == clickhouse.Native {
		plain, secure = "9000", "9440"
	} else if len(o.HttpUrlPath) > 1 && !isOneSegment(o.HttpUrlPath) {
		plain, secure = "80", "443" // only a proxy has such a path
	}
	if o.TLS != nil {
		return secure
	}
	return plain
}
