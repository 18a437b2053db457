package web

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/google/pprof/driver"
	"github.com/google/pprof/profile"
)

// pages returns pprof's handlers for a profile, by path.
func pages(p *profile.Profile) (handlers map[string]http.Handler, err error) {
	err = driver.PProf(&driver.Options{
		Flagset:       flags{flag.NewFlagSet("pprof", flag.ContinueOnError)},
		Fetch:         sealed{p},
		Sym:           sealed{},
		Obj:           sealed{},
		UI:            sealed{},
		HTTPTransport: sealed{},
		HTTPServer: func(args *driver.HTTPServerArgs) error {
			handlers = args.Handlers
			return nil
		},
	})
	if err != nil {
		return nil, fmt.Errorf("starting pprof's web UI: %w", err)
	}
	return handlers, nil
}

// flags gives pprof a fixed command line. Nothing listens on its address.
type flags struct{ *flag.FlagSet }

func (flags) StringList(string, string, string) *[]*string { return new([]*string) }
func (flags) ExtraUsage() string                           { return "" }
func (flags) AddExtraUsage(string)                         {}

func (f flags) Parse(func()) []string {
	if f.FlagSet.Parse([]string{"-http=localhost:0", "profile"}) != nil {
		return nil // pprof reports the missing source
	}
	return f.Args()
}

// sealed is pprof's outside world: one profile, and no binaries, network or terminal.
type sealed struct{ profile *profile.Profile }

var errSealed = errors.New("chtrace gives pprof only the profile")

// Fetch names no source, because pprof saves a profile that has one under the home directory.
func (s sealed) Fetch(string, time.Duration, time.Duration) (*profile.Profile, string, error) {
	return s.profile, "", nil
}

func (sealed) Symbolize(string, driver.MappingSources, *profile.Profile) error { return nil }

func (sealed) Open(string, uint64, uint64, uint64, string) (driver.ObjFile, error) {
	return nil, errSealed
}
func (sealed) Disasm(string, uint64, uint64, bool) ([]driver.Inst, error) { return nil, errSealed }
func (sealed) RoundTrip(*http.Request) (*http.Response, error)            { return nil, errSealed }

func (sealed) ReadLine(string) (string, error)     { return "", io.EOF }
func (sealed) Print(...any)                        {}
func (sealed) PrintErr(...any)                     {} // the pages show these themselves
func (sealed) IsTerminal() bool                    { return false }
func (sealed) WantBrowser() bool                   { return false }
func (sealed) SetAutoComplete(func(string) string) {}
