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
		Fetch:         isolated{p},
		Sym:           isolated{},
		Obj:           isolated{},
		UI:            isolated{},
		HTTPTransport: isolated{},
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

// isolated implements pprof's plug-in interfaces. It supplies one profile, and refuses
// every request for a binary, the network or the terminal.
type isolated struct{ profile *profile.Profile }

var errIsolated = errors.New("chtrace gives pprof only the profile")

// Fetch names no source, because pprof saves a profile that has one under the home directory.
func (s isolated) Fetch(string, time.Duration, time.Duration) (*profile.Profile, string, error) {
	return s.profile, "", nil
}

func (isolated) Symbolize(string, driver.MappingSources, *profile.Profile) error { return nil }

func (isolated) Open(string, uint64, uint64, uint64, string) (driver.ObjFile, error) {
	return nil, errIsolated
}
func (isolated) Disasm(string, uint64, uint64, bool) ([]driver.Inst, error) { return nil, errIsolated }
func (isolated) RoundTrip(*http.Request) (*http.Response, error)            { return nil, errIsolated }

func (isolated) ReadLine(string) (string, error)     { return "", io.EOF }
func (isolated) Print(...any)                        {}
func (isolated) PrintErr(...any)                     {} // the pages show these themselves
func (isolated) IsTerminal() bool                    { return false }
func (isolated) WantBrowser() bool                   { return false }
func (isolated) SetAutoComplete(func(string) string) {}
