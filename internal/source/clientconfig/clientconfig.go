// Package clientconfig works out how to reach a server from a DSN, or as
// clickhouse-client would from its flags, files and variables.
package clientconfig

import (
	"cmp"
	"errors"
	"net"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// Flags holds the values that the user gave, by the name of clickhouse-client's
// option, such as "host". A switch is "true" or "false".
type Flags map[string]string

// A UsageError is a mistake in the flags, rather than in a file.
type UsageError struct{ error }

// Resolve returns the options for [conn.Open]. It contacts nothing.
func Resolve(environment env.Env, flags Flags) (*clickhouse.Options, error) {
	if err := flags.check(); err != nil {
		return nil, UsageError{err}
	}
	dsn := flags["dsn"]
	if dsn == "" && !flags.wantFile() {
		dsn = environment.Get("CHTRACE_DSN")
	}
	s := &settings{env: environment, flags: flags, connection: &element{}, top: &element{}}
	var o *clickhouse.Options
	var err error
	if dsn != "" {
		o, err = s.fromDSN(dsn)
	} else {
		o, err = s.fromFile()
	}
	if err == nil && o.TLS != nil {
		err = s.addCertificates(o.TLS)
	}
	// A bad value in the file comes first, because it may have caused the other error.
	if err := cmp.Or(s.err, err); err != nil {
		return nil, err
	}
	return o, nil
}

// wantFile reports whether the flags ask for a configuration file.
func (f Flags) wantFile() bool { return f["connection"] != "" || f["config-file"] != "" }

// check finds the mistakes that show in the flags alone.
func (f Flags) check() error {
	switch {
	case f["secure"] == "true" && f["no-secure"] == "true":
		return errors.New(option.Secure + " and " + option.NoSecure + " contradict each other")
	case isURL(f["host"]):
		return errors.New(option.Host + " takes a name. Pass a URL with " + option.DSN)
	case f["dsn"] != "" && f.wantFile():
		return errors.New(option.DSN + " names a server by itself, without " + option.Connection + " or " +
			option.ConfigFile + ". Pass one or the other")
	}
	return nil
}

// fromDSN starts from a DSN, and lets flags override it and variables complete it.
// It reads no file, so that no file's password goes to a server it was not meant for.
func (s *settings) fromDSN(dsn string) (*clickhouse.Options, error) {
	o, err := conn.ParseDSN(dsn)
	if err != nil {
		return nil, UsageError{err}
	}
	addressOverridden := s.flags["host"] != "" || s.flags["port"] != ""
	if addressOverridden {
		host, port := conn.SplitAddress(o.Addr[0])
		newHost, newPort := conn.SplitAddress(s.flags["host"])
		o.Addr = []string{joinAddress(cmp.Or(newHost, host), cmp.Or(s.flags["port"], newPort, port))}
	}
	o.Auth.Username = s.override("user", o.Auth.Username)
	o.Auth.Password = s.override("password", o.Auth.Password)
	o.Auth.Database = s.override("database", o.Auth.Database)

	native := o.Protocol == clickhouse.Native
	dsnIsSecure := o.TLS != nil
	// A DSN's secure=false holds for its own address.
	implied := native && (dsnIsSecure || addressOverridden) && conn.ImpliesTLS(o.Addr[0])
	secure := s.wantsTLS(dsnIsSecure, implied)
	if !native && secure != dsnIsSecure {
		return nil, UsageError{errors.New("this DSN's scheme decides on TLS. " +
			"Write https:// for it and http:// without, instead of " + option.Secure + " or " + option.NoSecure)}
	}
	return o, s.setTLS(o, secure)
}

// override returns the value of a key's flag, else the DSN's value, else that of the key's variable.
func (s *settings) override(key, inDSN string) string {
	if _, given := s.flags[key]; given || inDSN == "" {
		return s.text(key)
	}
	return inDSN
}

// fromFile works out the options as clickhouse-client would. There need not be a file.
func (s *settings) fromFile() (*clickhouse.Options, error) {
	if err := s.readFile(); err != nil {
		return nil, err
	}
	if isURL(s.text("host")) {
		return nil, errors.New("the host in CLICKHOUSE_HOST or the configuration file must be a name. " +
			"Pass a URL with " + option.DSN + " or CHTRACE_DSN")
	}
	host, port := conn.SplitAddress(cmp.Or(s.text("host"), "localhost"))
	if _, given := s.flags["port"]; given || port == "" {
		port = s.port("port")
	}
	if port == "" && s.wantsTLS(false, conn.ImpliesTLS(host)) {
		port = s.port("tcp_port_secure")
	} else if port == "" {
		port = s.port("tcp_port")
	}
	// 8443 is the HTTPS port, and Cloud's console shows it beside the host.
	secure := s.wantsTLS(false, conn.ImpliesTLS(joinAddress(host, port)) || port == "8443")
	o := &clickhouse.Options{
		Addr: []string{joinAddress(host, port)},
		Auth: clickhouse.Auth{Username: s.text("user"), Password: s.text("password"), Database: s.text("database")},
	}
	if secure && port == "8443" {
		o.Protocol = clickhouse.HTTP
	}
	return o, s.setTLS(o, secure)
}

// isURL reports whether a supposed host name is a URL. That may hold a password, so errors must not quote it.
func isURL(host string) bool { return strings.ContainsAny(host, "/@") }

// joinAddress returns host:port, or the host alone if the port is empty.
func joinAddress(host, port string) string {
	if port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}
