package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/chtrace/chtrace/internal/clientconfig"
	"github.com/chtrace/chtrace/internal/conn"
	"github.com/chtrace/chtrace/internal/live"
	"github.com/chtrace/chtrace/internal/safetext"
)

// serverFlags say how to reach a server, and which of its replicas to read.
type serverFlags struct {
	set            *pflag.FlagSet
	askPassword    bool
	timeout        time.Duration
	cluster, table string
}

func (f *serverFlags) register(cmd *cobra.Command) {
	f.set = flagGroup(cmd, "Server", func(set *pflag.FlagSet) {
		set.String("dsn", "", "`URL` of a server: clickhouse://user:password@host:9000, http:// or https:// (default $CHTRACE_DSN)")
		set.String("host", "", "the server's `name` (default localhost)")
		set.Uint16("port", 0, "the native protocol's `port` (default 9000, or 9440 with --secure)")
		set.StringP("user", "u", "", "the user's `name` (default \"default\")")
		set.String("password", "", "the user's `password` (default $CLICKHOUSE_PASSWORD)")
		set.BoolVar(&f.askPassword, "ask-password", false, "ask for the password on the terminal")
		set.StringP("database", "d", "", "the `name` of the database for a --table without one")
		set.String("connection", "", "use the connection with this `name` in clickhouse-client's configuration")
		set.StringP("config-file", "C", "", "clickhouse-client's XML or YAML `file` (default: the one it would find)")
		set.BoolP("secure", "s", false, "use TLS (default for port 9440 and ClickHouse Cloud)")
		set.Bool("no-secure", false, "do not use TLS")
		set.String("ca-file", "", "also trust the certificate authority in this PEM `file`")
		set.String("cert-file", "", "present the client certificate in this PEM `file`")
		set.String("key-file", "", "the PEM `file` with the client certificate's key")
		set.Bool("accept-invalid-certificate", false, "do not check the server's certificate")
		set.Var(parsed(f.setTimeout), "timeout", fmt.Sprintf("give up on a statement after this `duration` (default %gm)", conn.DefaultTimeout.Minutes()))
		set.StringVar(&f.cluster, "cluster", "", "read every replica of the cluster with this `name`; '' is this server alone (default: the server's own cluster)")
		set.StringVar(&f.table, "table", "", "read a copy of the log in `database.table`")
	})
	cmd.PreRunE = refuseStrayPassword(cmd.PreRunE)
	cmd.SetFlagErrorFunc(hideMistypedPassword)
}

// setTimeout takes a bare number for seconds, as ClickHouse does.
func (f *serverFlags) setTimeout(text string) (err error) {
	if f.timeout, err = time.ParseDuration(text); err != nil {
		f.timeout, err = time.ParseDuration(text + "s")
	}
	if err != nil || f.timeout <= 0 {
		return errors.New("it must be a positive duration, such as 30s or 10m")
	}
	return nil
}

// options combines the flags with the DSN or with clickhouse-client's configuration.
func (f *serverFlags) options(cmd *cobra.Command) (*clickhouse.Options, error) {
	given := clientconfig.Flags{}
	f.set.VisitAll(func(flag *pflag.Flag) {
		// An empty password is a password. Any other empty value is a script's unset variable.
		if value := flag.Value.String(); flag.Changed && (value != "" || flag.Name == "password") {
			given[flag.Name] = value
		}
	})
	if f.askPassword {
		if f.set.Changed("password") {
			return nil, usagef("pass --password or --ask-password, not both")
		}
		given["password"] = ""
	}
	o, err := clientconfig.Resolve(given)
	if _, misused := errors.AsType[clientconfig.UsageError](err); misused {
		return nil, usageError{err}
	} else if err != nil {
		return nil, err
	}
	o.ReadTimeout = cmp.Or(f.timeout, o.ReadTimeout)
	if f.askPassword {
		o.Auth.Password, err = askPassword(cmd, cmp.Or(o.Auth.Username, "default")+" at "+o.Addr[0])
	}
	return o, err
}

// askPassword reads a line without echo, and restores the terminal even on Ctrl-C.
func askPassword(cmd *cobra.Command, whose string) (string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", usagef("--ask-password needs a terminal. In a script, set CLICKHOUSE_PASSWORD")
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Password for %s: ", safetext.Line(whose))
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var password []byte
	done := make(chan error, 1)
	go func() {
		var err error
		password, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("reading the password: %w", err)
		}
		return string(password), nil
	case <-cmd.Context().Done():
		return "", errors.Join(context.Cause(cmd.Context()), term.Restore(terminal, state))
	}
}

// reach says which replicas and which table to read.
func (f *serverFlags) reach(inlines bool) live.Options {
	options := live.Options{Table: f.table, Inlines: inlines}
	if f.set.Changed("cluster") {
		options.Cluster = &f.cluster
	}
	return options
}

// open connects, and returns a function that disconnects.
func (f *serverFlags) open(cmd *cobra.Command, inlines bool) (*live.Client, func(), error) {
	address, err := f.options(cmd)
	if err != nil {
		return nil, nil, err
	}
	connection, err := conn.Open(address)
	if err != nil {
		return nil, nil, err
	}
	client, err := live.Open(cmd.Context(), connection, f.reach(inlines))
	if err != nil {
		connection.Close()
		return nil, nil, err
	}
	return client, func() { connection.Close() }, nil
}
