package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// A listedPackage is what go list prints of a package.
type listedPackage struct {
	ImportPath string
	Name       string
	Export     string // the path of the compiler's export data
	GoFiles    []string
	Module     struct{ Path string }
}

// loadModule compiles the packages in dir that another module can import.
// It also returns an importer of everything that they depend on.
//
// The importer is the standard library's, which reads the export data of whichever Go is installed.
func loadModule(dir string) (*apidiff.Module, types.Importer, error) {
	all, err := goList(dir, "./...")
	if err != nil {
		return nil, nil, err
	}
	module := &apidiff.Module{}
	var public []string
	for _, p := range all {
		module.Path = p.Module.Path
		if p.Name != "main" && len(p.GoFiles) > 0 && !isInternal(p.ImportPath) {
			public = append(public, p.ImportPath)
		}
	}

	built, err := goList(dir, append([]string{"-export", "-deps"}, public...)...)
	if err != nil {
		return nil, nil, err
	}
	exportData := map[string]string{}
	for _, p := range built {
		exportData[p.ImportPath] = p.Export
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if exportData[path] == "" {
			return nil, fmt.Errorf("no public package depends on %s any more", path)
		}
		return os.Open(exportData[path])
	})

	for _, path := range public {
		pkg, err := compiled.Import(path)
		if err != nil {
			return nil, nil, err
		}
		module.Packages = append(module.Packages, pkg)
	}
	return module, compiled, nil
}

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

// goList runs go list in dir.
func goList(dir string, args ...string) ([]listedPackage, error) {
	cmd := exec.Command("go", "list", "-json=ImportPath,Name,Export,GoFiles,Module")
	cmd.Args = append(cmd.Args, args...)
	cmd.Dir = dir
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list in %s: %w", dir, err)
	}
	var packages []listedPackage
	decoder := json.NewDecoder(bytes.NewReader(out))
	for decoder.More() {
		var p listedPackage
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("read the output of go list: %w", err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}
