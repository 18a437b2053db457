// Package env describes what a program gets from the process around it.
//
// Library packages take an [Env] and never ask the process themselves. A front
// end passes [Process], and a test passes its own, so tests can run in parallel.
// What only the standard library consults is not covered: TMPDIR, TZ, the proxy
// variables and the system's certificates.
package env

import (
	"io"
	"os"
	"path/filepath"
	"time"
)

// An Env is a set of variables, folders, a standard input and a clock.
// The zero value has no variables and no input, and uses the real clock.
type Env struct {
	// Variables holds the environment variables by name.
	Variables func(name string) (value string, set bool)
	// Dir is the folder that relative paths start from. If it is empty, they are used as they are.
	Dir string
	// Home and CacheDir are the user's home and cache folders. Either is empty if there is none.
	Home, CacheDir string
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Clock tells the time.
	Clock func() time.Time
}

// Process returns the environment of the running process.
func Process() Env {
	home, _ := os.UserHomeDir()      // empty on failure
	cacheDir, _ := os.UserCacheDir() // likewise
	return Env{Variables: os.LookupEnv, Home: home, CacheDir: cacheDir, Stdin: os.Stdin}
}

// With returns a copy of e in which a variable has a value.
func (e Env) With(name, value string) Env {
	outer := e
	e.Variables = func(wanted string) (string, bool) {
		if wanted == name {
			return value, true
		}
		return outer.Lookup(wanted)
	}
	return e
}

// Lookup returns a variable's value, and whether it is set.
func (e Env) Lookup(name string) (value string, set bool) {
	if e.Variables == nil {
		return "", false
	}
	return e.Variables(name)
}

// Get returns a variable's value, or "" if it is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// Now returns the current time.
func (e Env) Now() time.Time {
	if e.Clock == nil {
		return time.Now()
	}
	return e.Clock()
}

// Path returns the path to open for a name that a user typed.
// The empty name and "-", which stands for stdin or stdout, stay as they are.
func (e Env) Path(name string) string {
	if e.Dir == "" || name == "" || name == "-" || filepath.IsAbs(name) {
		return name
	}
	// filepath.Join would drop a final separator, which marks a folder.
	return e.Dir + string(filepath.Separator) + name
}

// IsFile reports whether a name that a user typed exists and is not a folder.
func (e Env) IsFile(name string) bool {
	info, err := os.Stat(e.Path(name))
	return err == nil && !info.IsDir()
}

// Paths applies [Env.Path] to each name.
func (e Env) Paths(names []string) []string {
	var paths []string
	for _, name := range names {
		paths = append(paths, e.Path(name))
	}
	return paths
}
