package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// released is the source of the package whose API the tests save.
const released = `package shop

import "time"

const Limit = 10

type Order struct {
	Placed time.Time
	number int
}

func (o *Order) Cancel(reason string) error { return nil }

type Cart struct {
	items []string
}

type Store interface {
	Find(id int) Order
}
`

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// changedModule saves the API of the released source, and then replaces old with changed in that source.
func changedModule(t *testing.T, old, changed string) (dir, apiFile string) {
	t.Helper()
	dir = t.TempDir()
	apiFile = filepath.Join(dir, "api.txt")
	source := filepath.Join(dir, "shop.go")
	writeFile(t, filepath.Join(dir, "go.mod"), "module example.com/shop\n\ngo 1.26\n")
	writeFile(t, source, released)
	writeFile(t, apiFile, "")
	if err := check(dir, apiFile, true); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(released, old) {
		t.Fatalf("the released source lacks %q", old)
	}
	writeFile(t, source, strings.Replace(released, old, changed, 1))
	return dir, apiFile
}

func TestChangesThatCallersCannotSeePass(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ name, old, changed string }{
		{"another unexported field", "number int", "code string"},
		{"a struct that stays incomparable", "items []string", "counts map[string]int"},
		{"a renamed parameter", "reason string", "why string"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			dir, apiFile := changedModule(t, tt.old, tt.changed)
			if err := check(dir, apiFile, false); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestIncompatibleChangesFailEvenWithUpdate(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct{ name, old, changed, want string }{
		{"a removed field", "Placed time.Time", "placed time.Time", "Order.Placed: removed"},
		{"another signature", "reason string", "reason int", "Cancel: changed"},
		{"another value", "Limit = 10", "Limit = 11", "Limit: value changed"},
		{"lost comparability", "number int", "numbers []int", "old is comparable, new is not"},
		{"a larger interface", "Find(id int) Order", "Find(id int) Order\nClose()", "Store.Close: added"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			dir, apiFile := changedModule(t, tt.old, tt.changed)
			for _, update := range []bool{false, true} {
				err := check(dir, apiFile, update)
				if err == nil || !strings.Contains(err.Error(), tt.want) {
					t.Errorf("with update %t: got %v, want an error with %q", update, err, tt.want)
				}
			}
		})
	}
}

func TestAnAddedNameFailsUntilUpdate(t *testing.T) {
	t.Parallel()
	dir, apiFile := changedModule(t, "const Limit = 10", "const Limit = 10\nfunc Open() {}")
	err := check(dir, apiFile, false)
	if err == nil || !strings.Contains(err.Error(), "Open: added") {
		t.Errorf("before the update: got %v, want an error that names Open", err)
	}
	if err := check(dir, apiFile, true); err != nil {
		t.Fatal(err)
	}
	if err := check(dir, apiFile, false); err != nil {
		t.Errorf("after the update: %v", err)
	}
}
