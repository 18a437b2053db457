package testcluster

import (
	"archive/zip"
	"crypto/sha256"
	"debug/elf"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/testkit/download"
)

// A wheel is a Python package of ClickHouse's chDB project, which holds a whole engine.
type wheel struct {
	// version is ClickHouse's, such as "24.8".
	version string
	// requirement names the package to pip.
	requirement string
	sha256      string
	access      access
}

// An access is the way into the engine of a wheel.
type access int

const (
	// asServer runs the whole server, which some wheels hold though chDB does not use it.
	asServer access = iota
	// throughC and throughPython run clickhouse-local, which cannot listen, behind a [front].
	throughC
	throughPython
)

// wheels are in the order of their versions.
var wheels = []wheel{
	{"23.10", "chdb==1.4.1", "5cf61e9b791f85ae98a7150f27512d45316775ffc452d98f16222fc47d1b876e", throughC},
	{"24.5", "chdb==2.0.4", "f2881e588ec1bb0086188119b2f2eb4a1d01e71b9546969d25b90538afd5d7f3", asServer},
	{"24.8", "chdb==3.3.0", "cb986a0165496aa5e7f24339aaa869b2138e8bf6589b516aabc8d1da1825f175", asServer},
	{"25.5", "chdb==3.6.0", "0e45613df99ea35221693e353c47acb99b7d1ce0c2409e271c24c2ffc993159a", asServer},
	{"25.8", "chdb==3.7.2", "c119f0830c12438a4e4b60b8370859ba50992e8b1b01a8c681e1c57eeb2dc82d", asServer},
	{"26.9", "chdb-core==26.9.0", "707e2ec3fe0f7953bac97942eaeb7a1ed1d66b1e56ecef3f0aa2130f61f6e735", throughPython},
	{"26.11", "chdb-core==26.11.1", "e24887b441f980f31b62d72b9894901ec756335af5ff7191ab17de368e57ff16", throughPython},
}

// Versions returns the values that Options.Version may have, oldest first.
func Versions() []string {
	var versions []string
	for _, w := range wheels {
		versions = append(versions, w.version)
	}
	return versions
}

// Listens reports whether a version runs as a server. One that does not has a single node and the default user,
// and answers over HTTP alone, one statement at a time.
func Listens(version string) bool {
	return !slices.ContainsFunc(wheels, func(w wheel) bool { return w.version == version && w.access != asServer })
}

var (
	//go:embed launcher/server.c
	serverSource []byte
	//go:embed launcher/worker.c
	workerSource []byte
	//go:embed launcher/worker.py
	workerScript string
)

// engineOf returns the engine for a value of Options.Version. It fetches and compiles what the cache lacks.
func engineOf(version string) (engine, error) {
	if version == "" {
		return findEngine()
	}
	for _, w := range wheels {
		if w.version != version {
			continue
		}
		e, err := w.engine()
		if err != nil {
			return engine{}, fmt.Errorf("no ClickHouse %s for the tests: %w\n"+
				"Install python3, pip and a C compiler so that it can be fetched", version, err)
		}
		return e, nil
	}
	return engine{}, fmt.Errorf("no ClickHouse %q for the tests: the versions are %v", version, Versions())
}

func (w wheel) engine() (engine, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return engine{}, fmt.Errorf("the pinned wheel does not run on %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	unpacked, err := download.Dir(w.cacheName(), w.fetch)
	if err != nil {
		return engine{}, err
	}
	library, err := onlyMatch(filepath.Join(unpacked, "chdb", "_chdb*.so"))
	if err != nil {
		return engine{}, err
	}
	e := engine{library: library, full: w.access == asServer, fronted: w.access != asServer}
	switch w.access {
	case asServer:
		e.path, err = w.launcher(library, serverSource)
	case throughC:
		e.lacksLogs = true
		e.path, err = w.launcher(library, workerSource)
	case throughPython:
		e.path = "python3"
		e.args = []string{"-I", "-B", "-c", workerScript, unpacked}
	}
	return e, err
}

// cacheName is the name of the unpacked wheel in the cache.
func (w wheel) cacheName() string { return fmt.Sprintf("wheel-%s-%.12s", w.version, w.sha256) }

// fetch downloads the wheel, checks it, and unpacks it into dir.
func (w wheel) fetch(dir string) error {
	// The Python version and the platform choose the pinned file, whichever Python runs pip.
	err := download.Run(dir, "python3", "-m", "pip", "download", "--no-deps", "--no-cache-dir", "--only-binary", ":all:",
		"--python-version", "3.11", "--platform", "manylinux2014_x86_64", w.requirement)
	if err != nil {
		return err
	}
	path, err := onlyMatch(filepath.Join(dir, "*.whl"))
	if err != nil {
		return err
	}
	if err := verifySHA256(path, w.sha256); err != nil {
		return err
	}
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.CopyFS(dir, archive); err != nil {
		return err
	}
	return os.Remove(path)
}

func onlyMatch(pattern string) (string, error) {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != 1 {
		return "", fmt.Errorf("%d files match %s, want one", len(paths), pattern)
	}
	return paths[0], nil
}

// launcher returns the path of a C program that loads the wheel's library, whose path is compiled into it.
func (w wheel) launcher(library string, source []byte) (string, error) {
	name := fmt.Sprintf("launcher-%s-%.6x", w.cacheName(), sha256.Sum256(append([]byte(library), source...)))
	dir, err := download.Dir(name, func(dir string) error {
		standIns, err := pythonStandIns(library)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "python.c"), []byte(standIns), 0o644); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "main.c"), source, 0o644); err != nil {
			return err
		}
		return download.Run(dir, "cc", "-rdynamic", fmt.Sprintf("-DLIBRARY=%q", library), "main.c", "python.c", "-o", "launcher", "-ldl")
	})
	return filepath.Join(dir, "launcher"), err
}

// pythonStandIns returns C source that defines each symbol which the library expects from Python.
// The loader insists on them, and the engine does not use them.
func pythonStandIns(library string) (string, error) {
	file, err := elf.Open(library)
	if err != nil {
		return "", err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return "", fmt.Errorf("%s: %w", library, err)
	}
	var source strings.Builder
	for _, symbol := range symbols {
		if symbol.Section == elf.SHN_UNDEF && strings.HasPrefix(strings.TrimPrefix(symbol.Name, "_"), "Py") {
			fmt.Fprintf(&source, "char %s[1024];\n", symbol.Name)
		}
	}
	return source.String(), nil
}
