package conn

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const dialTimeout = 10 * time.Second

// ParseDSN reads clickhouse-go's URL. Unlike the driver, it takes https to
// imply TLS and fills in a missing port. Its errors never quote the URL, which
// may hold a password.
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
	// An unescaped /, ? or # in a password makes the user and the password's start look like a host and port.
	if err != nil || strings.Contains(rest, "@") && !strings.Contains(rest[:strings.IndexAny(rest+"/", "/?#")], "@") && options.Auth.Password == "" {
		return nil, errors.New("the DSN is not a valid URL: write it as clickhouse://user:password@host:port, " +
			"with any of / ? # @ % in the password percent-encoded")
	}
	Complete(options)
	return options, nil
}

// Complete fills in the ports, time limit and compression that options leave open.
func Complete(o *clickhouse.Options) {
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
