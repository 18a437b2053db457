package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/files"
	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/progress"
	"github.com/chtrace/chtrace/internal/request"
	"github.com/chtrace/chtrace/internal/requests"
)

// sourceFlags are all that a command needs to get named rows.
type sourceFlags struct {
	inputs      []string
	inputFormat string
	server      serverFlags
	selectionFlags
	names nameFlags
}

func (f *sourceFlags) register(cmd *cobra.Command) {
	f.registerFiles(cmd)
	f.server.register(cmd)
	f.names.register(cmd)
}

// registerFiles adds only the flags that select rows from files.
func (f *sourceFlags) registerFiles(cmd *cobra.Command) {
	f.selectionFlags.register(cmd)
	flagGroup(cmd, "Files", func(set *pflag.FlagSet) {
		set.StringArrayVarP(&f.inputs, "input", "i", nil, "read the dump in this `file` instead of a server (repeatable; - is stdin)")
		set.StringVar(&f.inputFormat, "input-format", "", "read the inputs in this `format`, such as CSV or Native, whatever they look like")
	})
}

// files lists what the command reads from disk, and so must not replace.
func (f *sourceFlags) files() []string {
	read := slices.Concat(f.inputs, f.names.offline.Binaries)
	if f.server.set != nil {
		f.server.set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && strings.HasSuffix(flag.Name, "-file") {
				read = append(read, flag.Value.String())
			}
		})
	}
	return read
}

func (f *sourceFlags) dumps() files.Formatted {
	return files.Formatted{Paths: f.inputs, Format: f.inputFormat}
}

// beginFiles shows progress on the inputs, unless they are about to be typed.
func (f *sourceFlags) beginFiles(cmd *cobra.Command) {
	progress.From(cmd.Context()).Begin("Reading "+notice.List(f.inputs), nil)
	if slices.Contains(f.inputs, "-") {
		awaitTyping(cmd)
	}
}

// A source is an open place to read from.
type source struct {
	chtrace.Source
	requests request.Source
	name     string
	close    func()
}

func (f *sourceFlags) open(cmd *cobra.Command) (*source, error) {
	if len(f.inputs) > 0 {
		if name := firstChanged(f.server.set); name != "" {
			return nil, usagef("--%s is for a server, and --input reads files. Pass one or the other", name)
		}
		if f.names.inlines {
			return nil, usagef("--inlines asks a server. For a dump, pass the debug file with --binary")
		}
		if err := files.CheckFormat(f.inputFormat); err != nil {
			return nil, usagef("--input-format: %v", err)
		}
		f.beginFiles(cmd)
		resolvers := f.names.resolvers(nil)
		return f.newSource(notice.List(f.inputs), func() {}, func(onRequest func(*request.Request) error) chtrace.Source {
			dumps := f.dumps()
			dumps.OnRequest = onRequest
			return chtrace.Resolved(dumps, resolvers...)
		}), nil
	}
	if f.inputFormat != "" {
		return nil, usagef("--input-format is for files. Name one with --input")
	}
	client, disconnect, err := f.server.open(cmd, f.names.inlines)
	if err != nil {
		return nil, err
	}
	progress.From(cmd.Context()).Begin("Reading "+client.String(), nil)
	rows := chtrace.Resolved(client, f.names.resolvers(client)...)
	return f.newSource(client.String(), disconnect, func(func(*request.Request) error) chtrace.Source { return rows }), nil
}

func (f *sourceFlags) newSource(name string, close func(), rows func(func(*request.Request) error) chtrace.Source) *source {
	return &source{Source: rows(nil), requests: requests.Source{Rows: rows, FullNames: f.names.view.FullNames}, name: name, close: close}
}
