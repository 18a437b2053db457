// Package internal_test checks the rules of docs/architecture.md against the source.
package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/chtrace/chtrace/"

// mayImport lists what each folder may import from this module, besides its own packages and the model.
var mayImport = map[string][]string{
	"internal/core":     {},
	"internal/source":   {"internal/core", "queries"},
	"internal/symbols":  {"internal/core", "symbolize"},
	"internal/analysis": {"internal/core"},
	"internal/render":   {"internal/core", "internal/analysis"},
	"internal/export":   {"internal/core", "internal/analysis"},
	"internal/app": {
		"internal/core", "internal/source", "internal/symbols", "internal/analysis",
		"internal/render", "internal/export", "queries", "symbolize",
	},
	"internal/testkit": {"internal/core", "internal/source", "queries"},
}

// A sourceFile is a Go file of the product or the test kit. Tests are not among them.
type sourceFile struct {
	path   string // from the module's root, with slashes
	syntax *ast.File
}

// folder returns the first two elements of a path under internal, and any other path as it is.
func folder(name string) string {
	parts := strings.Split(name, "/")
	if parts[0] != "internal" {
		return name
	}
	return path.Join(parts[:2]...)
}

func sourceFiles(t *testing.T, roots ...string) []sourceFile {
	t.Helper()
	var files []sourceFile
	for _, root := range roots {
		err := fs.WalkDir(os.DirFS(".."), root, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
				return err
			}
			syntax, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.SkipObjectResolution)
			files = append(files, sourceFile{name, syntax})
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(files) == 0 {
		t.Fatalf("found no source under %s", roots)
	}
	return files
}

// imports lists the packages of this module that the file imports.
func (f sourceFile) imports() []string {
	var names []string
	for _, spec := range f.syntax.Imports {
		if name, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
			names = append(names, name)
		}
	}
	return names
}

func TestImportsRunDownTheLayers(t *testing.T) {
	t.Parallel()
	for _, file := range sourceFiles(t, "internal") {
		own := folder(file.path)
		allowed, known := mayImport[own]
		if !known {
			t.Errorf("%s is in none of the eight folders", file.path)
		}
		for _, name := range file.imports() {
			if name != "chtrace" && folder(name) != own && !slices.Contains(allowed, folder(name)) {
				t.Errorf("%s imports %s, which %s may not", file.path, name, own)
			}
		}
	}
}

func TestTheModelAndTheSymbolizerStandAlone(t *testing.T) {
	t.Parallel()
	for _, file := range sourceFiles(t, "chtrace", "symbolize", "queries") {
		standsAlone := slices.Contains([]string{"chtrace", "symbolize", "queries"}, path.Dir(file.path))
		if names := file.imports(); standsAlone && names != nil {
			t.Errorf("%s imports %s", file.path, names)
		}
	}
}

func TestHeavyDependenciesStayWhereTheyAreNeeded(t *testing.T) {
	t.Parallel()
	const (
		driver  = "github.com/ClickHouse/clickhouse-go/"
		cobra   = "github.com/spf13/"
		testkit = module + "internal/testkit/"
	)
	for name, unwanted := range map[string][]string{
		"internal/app/inspect": {driver, cobra},
		"convert":              {driver, cobra},
		"chtrace/dump":         {driver, cobra},
		"chtrace/offline":      {driver, cobra},
		"chtrace/cluster":      {cobra},
		"cmd/chtrace":          {testkit},
	} {
		linked, err := exec.Command("go", "list", "-deps", module+name).Output()
		if err != nil {
			t.Fatalf("go list -deps %s: %v", name, err)
		}
		for _, prefix := range unwanted {
			if strings.Contains(string(linked), prefix) {
				t.Errorf("%s links %s", name, prefix)
			}
		}
	}
}

// libraryFiles returns the internal files that more than one front end may use.
func libraryFiles(t *testing.T) []sourceFile {
	return sourceFiles(t, "internal/core", "internal/source", "internal/symbols", "internal/analysis",
		"internal/render", "internal/export", "internal/app/inspect", "internal/app/open")
}

func TestLibraryPackagesNameNoFlag(t *testing.T) {
	t.Parallel()
	flag := regexp.MustCompile(`(?:^|[^-\w])(--[a-z%][a-z-]*)`)
	// These belong to zstd, clickhouse, trace_processor and the OpenTelemetry Collector.
	otherPrograms := []string{"--long", "--query", "--version", "--httpd", "--config"}
	for _, file := range append(libraryFiles(t), sourceFiles(t, "chtrace", "convert")...) {
		for node := range ast.Preorder(file.syntax) {
			literal, ok := node.(*ast.BasicLit)
			if !ok {
				continue
			}
			for _, match := range flag.FindAllStringSubmatch(literal.Value, -1) {
				if !slices.Contains(otherPrograms, match[1]) {
					t.Errorf("%s names %s. Use a constant of package option", file.path, match[1])
				}
			}
		}
	}
}

func TestLibraryPackagesAskTheProcessNothing(t *testing.T) {
	t.Parallel()
	forbidden := []string{
		"os.Getenv", "os.LookupEnv", "os.Environ", "os.ExpandEnv", "os.Args", "os.Exit",
		"os.Stdin", "os.Stdout", "os.Stderr", "os.UserHomeDir", "os.UserCacheDir", "os.UserConfigDir", "env.Process",
	}
	for _, file := range libraryFiles(t) {
		if path.Dir(file.path) == "internal/core/env" {
			continue
		}
		for node := range ast.Preorder(file.syntax) {
			selector, ok := node.(*ast.SelectorExpr)
			if ok && slices.Contains(forbidden, types.ExprString(selector)) {
				t.Errorf("%s uses %s. Take an env.Env", file.path, types.ExprString(selector))
			}
		}
	}
}

func TestEveryNoticeCodeAndOptionIsUsed(t *testing.T) {
	t.Parallel()
	unused := map[string]bool{}
	for _, table := range sourceFiles(t, "internal/core/notice/codes.go", "internal/core/option/names.go") {
		for node := range ast.Preorder(table.syntax) {
			if constant, ok := node.(*ast.ValueSpec); ok {
				unused[table.syntax.Name.Name+"."+constant.Names[0].Name] = true
			}
		}
	}
	for _, file := range sourceFiles(t, "internal") {
		for node := range ast.Preorder(file.syntax) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				delete(unused, types.ExprString(selector))
			}
		}
	}
	for name := range unused {
		t.Errorf("nothing uses %s", name)
	}
}
