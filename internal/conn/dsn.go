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

const dialTimeout = 10 * time.Second

// ParseDSN reads clickhouse-go's URL. Unlike the driver, it takes https to
// imply TLS. Its errors never quote the URL, which may hold a password.
func ParseDSN(dsn string) (*clickhouse.Options, error) {
	scheme, rest, _ := strings.Cut(dsn, "://")
	switch scheme {
	case "clickhouse", "tcp", "http":
	case "https":
		_, query, found := strings.Cut(rest, "?")
		if values, _ := url.ParseQuery(query); !found {
			dsn += "?secure=true"
		} else if !values.Has("secure") {
			dsn += "&secure=true"
		}
	default:
		return nil, errors.New("the DSN must begin with clickhouse://, http:// or https://")
	}
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil || spills(rest) {
		return nil, errors.New("the DSN is not a valid URL: write it as clickhouse://user:password@host:port, " +
			"with any of / ? # @ % in the password percent-encoded")
	}
	return options, nil
}

// spills reports whether an unescaped /, ? or # has cut a password short. Part
// of it would then be taken for the host, and be contacted and shown.
func spills(afterScheme string) bool {
	path, query, _ := strings.Cut(afterScheme[strings.IndexAny(afterScheme+"/", "/?#"):], "?")
	for field := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(field, "=")
		if strings.Contains(field, "@") && !slices.Contains([]string{"username", "password", "http_proxy"}, name) {
			return true
		}
	}
	return strings.Contains(path, "@")
}

// complete fills in the ports, time limit and compression that options leave open.
func complete(o *clickhouse.Options) {
	port := defaultPort(o.Protocol == clickhouse.HTTP, o.TLS != nil)
	for i, address := range o.Addr {
		if _, _, err := net.SplitHostPort(address); err != nil {
			o.Addr[i] = net.JoinHostPort(strings.Trim(address, "[]"), port)
		}
	}
	o.DialTimeout = cmp.Or(o.DialTimeout, dialTimeout)
	// Over HTTP, compression would be a setting.
	if o.Compression == nil && o.Protocol == clickhouse.Native {
		o.Compression = &clickhouse.Compression{Method: clickhouse.CompressionLZ4}
	}
	// Given a user without a password over HTTPS, the driver asks for certificate authentication.
	if o.Protocol == clickhouse.HTTP && o.TLS != nil && len(o.TLS.Certificates) == 0 {
		if o.HttpHeaders == nil {
			o.HttpHeaders = map[string]string{}
		}
		o.HttpHeaders["X-ClickHouse-SSL-Certificate-Auth"] = "off"
	}
}

func defaultPort(http, tls bool) string {
	switch {
	case http && tls:
		return "8443"
	case http:
		return "8123"
	case tls:
		return "9440"
	}
	return "9000"
}
