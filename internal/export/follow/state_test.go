package follow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type count struct{ N int }

func (c count) Valid() bool { return c.N > 0 }

var owner = Owner{Exporter: "test", Selection: "everything"}

func TestOneProcessAtATimeResumesFromWhatWasSaved(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new folder", "state")
	file, saved, err := Open[count](path, owner)
	if err != nil || saved != nil {
		t.Fatalf("a new file: got %v, %v", saved, err)
	}
	if err := file.Save(&count{N: 7}); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Open[count](path, owner); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("while it is open: got %v", err)
	}
	file.Close()

	file, saved, err = Open[count](path, owner)
	if err != nil || saved.N != 7 {
		t.Fatalf("once it is closed: got %v, %v", saved, err)
	}
	file.Close()
}

func TestAForeignFileIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	path := filepath.Join(folder, "notes.txt")
	if err := os.WriteFile(path, []byte("notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{path: "is not a state file", folder: "is not a plain file"} {
		if _, _, err := Open[count](path, owner); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	text, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(folder)
	if string(text) != "notes" || len(entries) != 1 {
		t.Errorf("the file holds %q, and the folder %v", text, entries)
	}
}

func TestAFailedSaveKeepsTheOldState(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "state")
	file, _, err := Open[count](path, owner)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Save(&count{N: 1}); err != nil {
		t.Fatal(err)
	}
	// A folder takes the name of the temporary file.
	if err := os.Mkdir(path+".chtrace-new", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := file.Save(&count{N: 2}); err == nil || !strings.Contains(err.Error(), "cannot write the state") {
		t.Errorf("got %v", err)
	}
	if saved, err := file.load(); err != nil || saved.N != 1 {
		t.Errorf("the file now holds %v, %v", saved, err)
	}
}
