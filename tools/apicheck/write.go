package main

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/txtar"
)

const heading = `The exported Go API, which every release keeps. make lint compares the code with it.
make api writes added names here. Do not edit it by hand.

`

// writeAPI saves the exported declarations of a module, in the form that readAPI reads.
func writeAPI(path string, module *apidiff.Module) error {
	archive := &txtar.Archive{Comment: []byte(heading)}
	for _, pkg := range module.Packages {
		source, err := declarations(pkg)
		if err != nil {
			return fmt.Errorf("declare %s: %w", pkg.Path(), err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: pkg.Path(), Data: source})
	}
	return os.WriteFile(path, txtar.Format(archive), 0o644)
}

// declarations returns Go source that declares the exported names of a package, without function bodies.
func declarations(pkg *types.Package) ([]byte, error) {
	p := &printer{pkg: pkg, imports: map[string]bool{}}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			p.declare(object)
		}
	}
	source := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(p.imports)) {
		if isInternal(path) {
			return nil, fmt.Errorf("an exported declaration names a type of %s, which its callers cannot import", path)
		}
		source += fmt.Sprintf("import %q\n", path)
	}
	return format.Source([]byte(source + p.text.String()))
}

// A printer writes the declarations of one package, and notes the packages that they name.
type printer struct {
	pkg     *types.Package
	imports map[string]bool
	text    strings.Builder
}

func (p *printer) line(format string, args ...any) {
	fmt.Fprintf(&p.text, format+"\n", args...)
}

// qualify is a [types.Qualifier].
func (p *printer) qualify(other *types.Package) string {
	if other == p.pkg {
		return ""
	}
	p.imports[other.Path()] = true
	return other.Name()
}

func (p *printer) typeName(t types.Type) string {
	return types.TypeString(t, p.qualify)
}

func (p *printer) declare(object types.Object) {
	p.line("")
	switch object := object.(type) {
	case *types.Const:
		p.declareConst(object)
	case *types.TypeName:
		p.declareType(object)
	default:
		p.line("%s", types.ObjectString(object, p.qualify))
	}
}

func (p *printer) declareConst(c *types.Const) {
	typeName := p.typeName(c.Type())
	if strings.HasPrefix(typeName, "untyped ") {
		typeName = ""
	}
	p.line("const %s %s = %s", c.Name(), typeName, c.Val().ExactString())
}

func (p *printer) declareType(name *types.TypeName) {
	if name.IsAlias() {
		p.line("%s", types.ObjectString(name, p.qualify))
		return
	}
	switch underlying := name.Type().Underlying().(type) {
	case *types.Struct:
		p.declareStruct(name.Type(), underlying)
	default:
		p.line("%s", types.ObjectString(name, p.qualify))
	}
	if !types.IsInterface(name.Type()) {
		p.declareMethods(name.Type())
	}
}

// declareStruct writes the exported fields. Of the others, callers see only whether they forbid ==.
func (p *printer) declareStruct(named types.Type, fields *types.Struct) {
	p.line("type %s struct {", p.typeName(named))
	forbidsEqual := false
	for field := range fields.Fields() {
		switch {
		case !field.Exported():
			forbidsEqual = forbidsEqual || !types.Comparable(field.Type())
		case field.Embedded():
			p.line("%s", p.typeName(field.Type()))
		default:
			p.line("%s %s", field.Name(), p.typeName(field.Type()))
		}
	}
	if forbidsEqual {
		p.line("_ [0]func() // not comparable")
	}
	p.line("}")
}

// declareMethods writes the exported methods of a type, with those that it gets from embedded fields.
func (p *printer) declareMethods(named types.Type) {
	pointer := types.NewPointer(named)
	ofValue := types.NewMethodSet(named)
	for method := range types.NewMethodSet(pointer).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		name := method.Obj().Name()
		receiver := p.typeName(pointer)
		if ofValue.Lookup(p.pkg, name) != nil {
			receiver = p.typeName(named)
		}
		signature := strings.TrimPrefix(p.typeName(method.Type()), "func")
		p.line("func (%s) %s%s", receiver, name, signature)
	}
}
