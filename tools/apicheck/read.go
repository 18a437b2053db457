package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

// readAPI type-checks an API file: a txtar archive with the Go declarations of each package, under its import path.
// Packages that the file does not declare, such as time, come from compiled.
func readAPI(path, modulePath string, compiled types.Importer) (*apidiff.Module, error) {
	archive, err := txtar.ParseFile(path)
	if err != nil {
		return nil, err
	}
	declared := &sourceImporter{
		sources:  map[string][]byte{},
		checked:  map[string]*types.Package{},
		compiled: compiled,
	}
	for _, file := range archive.Files {
		declared.sources[file.Name] = file.Data
	}

	module := &apidiff.Module{Path: modulePath}
	for _, file := range archive.Files {
		pkg, err := declared.Import(file.Name)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		module.Packages = append(module.Packages, pkg)
	}
	return module, nil
}

// A sourceImporter imports a package from its source if it has that, and otherwise as it was compiled.
type sourceImporter struct {
	sources  map[string][]byte
	checked  map[string]*types.Package
	compiled types.Importer
}

// Import implements [types.Importer].
func (s *sourceImporter) Import(path string) (*types.Package, error) {
	if pkg := s.checked[path]; pkg != nil {
		return pkg, nil
	}
	source, ok := s.sources[path]
	if !ok {
		return s.compiled.Import(path)
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, 0)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: s, IgnoreFuncBodies: true}
	pkg, err := config.Check(path, positions, []*ast.File{file}, nil)
	if err != nil {
		return nil, err
	}
	s.checked[path] = pkg
	return pkg, nil
}
