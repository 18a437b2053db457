package output

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/chtrace/chtrace/internal/core/env"
)

func TestAFileIsReplacedWholeThroughItsLinkAndKeepsItsMode(t *testing.T) {
	t.Parallel()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, ctx := range map[string]context.Context{"new": t.Context(), "old": ended} {
		dir := t.TempDir()
		path, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
		for _, err := range []error{os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, 0o666), os.Symlink(path, link)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		f, err := Create(env.Env{}, link, nil)
		if err != nil {
			t.Fatal(err)
		}
		err = f.Commit(ctx, func(w io.Writer) error { _, err := io.WriteString(w, "new"); return err })
		f.Discard()
		got, _ := os.ReadFile(path)
		info, _ := os.Stat(path)
		entries, _ := os.ReadDir(dir)
		if string(got) != want || (err == nil) != (want == "new") || info.Mode().Perm() != 0o666 || len(entries) != 2 {
			t.Errorf("want %s: got %q, error %v, mode %v, files %v", want, got, err, info.Mode(), entries)
		}
	}
}
