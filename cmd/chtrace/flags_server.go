package main

import (
	"cmp"
	"crypto/tls"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/internal/conn"
	"github.com/chtrace/chtrace/internal/live"
)

// serverFlags say how to reach a server, and which of its replicas to read.
type serverFlags struct {
	set                       *pflag.FlagSet
	dsn, host, user, password string
	port                      uint16
	secure                    bool
	cluster, table            string
}

func (f *serverFlags) register(cmd *cobra.Command) {
	f.set = flagGroup(cmd, "Server", func(set *pflag.FlagSet) {
		set.StringVar(&f.dsn, "dsn", "", "`URL` of a server: clickhouse://user:password@host:9000, http:// or https:// (default $CHTRACE_DSN)")
		set.StringVar(&f.host, "host", "", "the server's `name` (default localhost)")
		set.Uint16Var(&f.port, "port", 0, "the native protocol's `port` (default 9000, or 9440 with --secure)")
		set.StringVarP(&f.user, "user", "u", "", "the user's `name` (default \"default\")")
		set.StringVar(&f.password, "password", "", "the user's `password` (default $CLICKHOUSE_PASSWORD)")
		set.BoolVarP(&f.secure, "secure", "s", false, "use TLS")
		set.StringVar(&f.cluster, "cluster", "", "read every replica of the cluster with this `name`; '' is this server alone (default: the server's own cluster)")
		set.StringVar(&f.table, "table", "", "read a copy of the log in `database.table`")
	})
}

// options lets each flag override its part of the DSN.
func (f *serverFlags) options() (*clickhouse.Options, error) {
	o := &clickhouse.Options{Addr: []string{cmp.Or(os.Getenv("CLICKHOUSE_HOST"), "localhost")}}
	if dsn := cmp.Or(f.dsn, os.Getenv("CHTRACE_DSN")); dsn != "" {
		var err error
		if o, err = conn.ParseDSN(dsn); err != nil {
			return nil, usageError{err}
		}
	}
	if f.host != "" || f.port != 0 {
		host, port := splitAddress(o.Addr[0])
		newHost, newPort := splitAddress(f.host)
		if f.port != 0 {
			newPort = strconv.Itoa(int(f.port))
		}
		o.Addr = []string{cmp.Or(newHost, host)}
		if port = cmp.Or(newPort, port); port != "" {
			o.Addr[0] = net.JoinHostPort(o.Addr[0], port)
		}
	}
	o.Auth.Username = cmp.Or(f.user, o.Auth.Username, os.Getenv("CLICKHOUSE_USER"))
	o.Auth.Password = cmp.Or(f.password, o.Auth.Password, os.Getenv("CLICKHOUSE_PASSWORD"))
	if f.secure && o.TLS == nil {
		if o.Protocol == clickhouse.HTTP {
			return nil, usagef("--secure does not go with an http:// DSN. Write https://")
		}
		o.TLS = &tls.Config{}
	}
	return o, nil
}

// splitAddress allows the port to be missing.
func splitAddress(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
}

// open connects, and returns a function that disconnects.
func (f *serverFlags) open(cmd *cobra.Command, inlines bool) (*live.Client, func(), error) {
	address, err := f.options()
	if err != nil {
		return nil, nil, err
	}
	connection, err := conn.Open(address)
	if err != nil {
		return nil, nil, err
	}
	options := live.Options{Table: f.table, Inlines: inlines}
	if f.set.Changed("cluster") {
		options.Cluster = &f.cluster
	}
	client, err := live.Open(cmd.Context(), connection, options)
	if err != nil {
		connection.Close()
		return nil, nil, err
	}
	return client, func() { connection.Close() }, nil
}
