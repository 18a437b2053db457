package cli

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
)

var (
	sampledDump  = filepath.Join(packageDir, "../../../testdata/named.tsv.zst")
	workloadDump = filepath.Join(packageDir, "../../../testdata/workload/rows.tsv.zst")
	workloadELF  = filepath.Join(packageDir, "../../../testdata/workload/workload")
)

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func savedAs(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// dumpRows returns the rows of a compressed TSVWithNamesAndTypes file, by column name.
func dumpRows(t *testing.T, path string) (rows []map[string]string) {
	t.Helper()
	text, err := zstd.DecodeTo(nil, contentOf(t, path))
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	names := strings.Split(lines[0], "\t")
	for _, line := range lines[2:] {
		row := map[string]string{}
		for i, value := range strings.Split(line, "\t") {
			row[names[i]] = value
		}
		rows = append(rows, row)
	}
	return rows
}

// savedRows writes rows as TSVWithNames, leaving some columns out.
func savedRows(t *testing.T, rows []map[string]string, without ...string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(rows[0])), func(name string) bool { return slices.Contains(without, name) })
	lines := []string{strings.Join(names, "\t")}
	for _, row := range rows {
		var values []string
		for _, name := range names {
			values = append(values, row[name])
		}
		lines = append(lines, strings.Join(values, "\t"))
	}
	return savedAs(t, "rows.tsv", strings.Join(lines, "\n")+"\n")
}

// saveFile writes a file in the shell's folder.
func (s *shell) saveFile(name, content string) {
	s.t.Helper()
	if err := os.WriteFile(s.Path(name), []byte(content), 0o644); err != nil {
		s.t.Fatal(err)
	}
}

// listFiles returns the paths of the files below the shell's folder, sorted and with spaces between them.
func (s *shell) listFiles() string {
	s.t.Helper()
	var files []string
	err := fs.WalkDir(os.DirFS(s.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return strings.Join(files, " ")
}

// fakeBrowser sets the shell's BROWSER to a program that has a space in its name.
// The returned function gives the URL that the program was asked to open, or "" if it has not run.
func (s *shell) fakeBrowser() (opened func() string) {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "my browser")
	const script = "#!/bin/sh\n" + `printf %s "$*" > "$0.new" && mv "$0.new" "$0.opened"`
	// A child that another test forks now would hold the file open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	err := os.WriteFile(path, []byte(script), 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		s.t.Fatal(err)
	}
	s.setenv("BROWSER", path)
	return func() string {
		address, _ := os.ReadFile(path + ".opened")
		return string(address)
	}
}
