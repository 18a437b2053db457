package notice

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
)

// codesInSource maps each code of the table to the name of its type.
func codesInSource(t *testing.T) map[string]string {
	file, err := parser.ParseFile(token.NewFileSet(), "codes.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	codes := map[string]string{}
	for node := range ast.Preorder(file) {
		if constant, ok := node.(*ast.ValueSpec); ok {
			code := strings.Trim(types.ExprString(constant.Values[0]), `"`)
			if codes[code] != "" {
				t.Errorf("%s is in the table twice", code)
			}
			codes[code] = types.ExprString(constant.Type)
		}
	}
	return codes
}

// codesInDocs maps each code of the docs' tables to the type that its heading stands for.
func codesInDocs(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../../docs/notices.md")
	if err != nil {
		t.Fatal(err)
	}
	typeOfHeading := map[string]string{"## Missing data": "Missing", "## Assumptions and advice": "Assumption"}
	codes := map[string]string{}
	var current string
	for line := range strings.Lines(string(page)) {
		if strings.HasPrefix(line, "## ") {
			current = typeOfHeading[strings.TrimSpace(line)]
		}
		if current == "" || !strings.HasPrefix(line, "| `") {
			continue
		}
		for code := range strings.SplitSeq(strings.Split(line, "|")[1], ",") {
			codes[strings.Trim(code, " `")] = current
		}
	}
	return codes
}

func TestTheDocsListExactlyTheCodesOfTheTable(t *testing.T) {
	t.Parallel()
	source, docs := codesInSource(t), codesInDocs(t)
	if len(source) == 0 {
		t.Fatal("found no code in codes.go")
	}
	for code, typ := range source {
		if docs[code] != typ {
			t.Errorf("%s has the type %s, and docs/notices.md lists it as %q", code, typ, docs[code])
		}
	}
	for code := range docs {
		if source[code] == "" {
			t.Errorf("docs/notices.md lists %s, which is not a code", code)
		}
	}
}

func TestEveryCodeSurvivesAPprofFile(t *testing.T) {
	t.Parallel()
	for text, typ := range codesInSource(t) {
		var code Code = Assumption(text)
		if typ == "Missing" {
			code = Missing(text)
		}
		want := []chtrace.Notice{New(code, "%d rows: lost.", 3)}
		if got := FromComments(append(Comments(want), "note: of another tool")); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
