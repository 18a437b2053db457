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

// Flags holds the values of the flags that the user gave, by long name. A switch is "true" or "false".
type Flags map[string]string

// A UsageError is a mistake in the flags, rather than in a file.
type UsageError struct{ error }

// Resolve returns the options for [conn.Open]. It contacts nothing.
func Resolve(environment env.Env, flags Flags) (*clickhouse.Options, error) {
	s := &settings{env: environment, flags: flags, connection: &element{}, top: &element{}}
	dsn, wantsFile := flags["dsn"], flags["connection"] != "" || flags["config-file"] != ""
	switch {
	case flags["secure"] == "true" && flags["no-secure"] == "true":
		return nil, UsageError{errors.New(option.Secure + " and " + option.NoSecure + " contradict each other")}
	case isURL(flags["host"]):
		return nil, UsageError{errors.New(option.Host + " takes a name. Pass a URL with " + option.DSN)}
	case dsn != "" && wantsFile:
		return nil, UsageError{errors.New(option.DSN + " names a server by itself, without " + option.Connection + " or " + option.ConfigFile + ". Pass one or the other")}
	case dsn == "" && !wantsFile:
		dsn = environment.Get("CHTRACE_DSN")
	}
	var o *clickhouse.Options
	var err error
	if dsn != "" {
		o, err = s.fromDSN(dsn)
	} else {
		o, err = s.fromFile()
	}
	if err == nil && o.TLS != nil {
		err = s.certificates(o.TLS)
	}
	if err = cmp.Or(s.err, err); err != nil {
		return nil, err
	}
	return o, nil
}

// fromDSN reads no file, so that no file's password goes to a server it was not meant for.
func (s *settings) fromDSN(dsn string) (*clickhouse.Options, error) {
	o, err := conn.ParseDSN(dsn)
	if err != nil {
		return nil, UsageError{err}
	}
	moved := s.flags["host"] != "" || s.flags["port"] != ""
	if moved {
		host, port := conn.SplitAddress(o.Addr[0])
		newHost, newPort := conn.SplitAddress(s.flags["host"])
		o.Addr = []string{address(cmp.Or(newHost, host), cmp.Or(s.flags["port"], newPort, port))}
	}
	for key, part := range map[string]*string{"user": &o.Auth.Username, "password": &o.Auth.Password, "database": &o.Auth.Database} {
		if _, flagged := s.flags[key]; flagged || *part == "" {
			*part = s.text(key)
		}
	}
	native := o.Protocol == clickhouse.Native
	secure := s.secure(o.TLS != nil || native && moved && conn.ImpliesTLS(o.Addr[0]))
	if !native && secure != (o.TLS != nil) {
		return nil, UsageError{errors.New("this DSN's scheme decides on TLS. Write https:// for it and http:// without, instead of " + option.Secure + " or " + option.NoSecure)}
	}
	return o, s.useTLS(o, secure)
}

func (s *settings) fromFile() (*clickhouse.Options, error) {
	if err := s.read(); err != nil {
		return nil, err
	}
	if isURL(s.text("host")) {
		return nil, errors.New("the host in CLICKHOUSE_HOST or the configuration file must be a name. Pass a URL with " + option.DSN + " or CHTRACE_DSN")
	}
	host, port := conn.SplitAddress(cmp.Or(s.text("host"), "localhost"))
	if _, flagged := s.flags["port"]; flagged || port == "" {
		port = s.port("port")
	}
	// 8443 is the HTTPS port, and Cloud's console shows it beside the host.
	secure := s.secure(conn.ImpliesTLS(address(host, port)) || port == "8443")
	if port == "" && secure {
		port = s.port("tcp_port_secure")
	} else if port == "" {
		port = s.port("tcp_port")
	}
	o := &clickhouse.Options{
		Addr: []string{address(host, port)},
		Auth: clickhouse.Auth{Username: s.text("user"), Password: s.text("password"), Database: s.text("database")},
	}
	if secure && port == "8443" {
		o.Protocol = clickhouse.HTTP
	}
	return o, s.useTLS(o, secure)
}

// isURL finds what is no host name, and may hold a password.
func isURL(host string) bool { return strings.ContainsAny(host, "/@") }

func address(host, port string) string {
	if port == "" {
		return host
	}
	return net.JoinHostPort(host, port)
}
