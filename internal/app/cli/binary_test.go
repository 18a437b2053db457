package cli

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const freeBSDFixtures = "../../../testdata/loadaddr/"

func TestBinaryIsCheckedAgainstRawAddresses(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		args           string
		status         int
		stdout, stderr string
	}{
		{"freebsd", 0, "step11;step10;inlined;leaf 1\n", "load address 0x1021000"},
		{"debug/freebsd.debug", 0, "step11;step10;inlined;leaf 1\n", "call sites"},
		{"symbols/freebsd.debug --load-address 0x1021000", 0, "step11;step10;leaf 1\n", "Nothing could check it"},
		{"symbols/freebsd.debug --load-address 0000000001021000", 0, "step11;step10;leaf 1\n", "load address 0x1021000"},
		{"symbols/freebsd.debug --load-address 1021000", wrongUsage, "", "Write 0x"},
		{"freebsd-patched", failed, "", "--load-address"},
		{"freebsd --build-id ABCD", failed, "", "from build abcd"},
		{"freebsd --build-id ABCD --force", 0, "inlined;leaf 1\n", "build-forced"},
	} {
		t.Run(tt.args, func(t *testing.T) {
			got := runChtrace(t, strings.Fields("flamegraph --no-cache --format folded -o - -i "+freeBSDFixtures+"freebsd.tsv --binary "+freeBSDFixtures+tt.args)...)
			if got.status != tt.status || !strings.HasSuffix(got.stdout, tt.stdout) || (tt.stdout == "") != (got.stdout == "") || !strings.Contains(got.stderr, tt.stderr) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestOutputDoesNotDependOnTheBinarysFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(freeBSDFixtures+"debug")); err != nil {
		t.Fatal(err)
	}
	profile := func(binary string) []byte {
		return []byte(mustRun(t, "pprof", "--no-cache", "-i", freeBSDFixtures+"freebsd.tsv", "--binary", binary, "-o", "-").stdout)
	}
	if !bytes.Equal(profile(filepath.Join(dir, "freebsd.debug")), profile(freeBSDFixtures+"debug/freebsd.debug")) {
		t.Error("the profiles differ")
	}
}

func TestEveryTypeOfRowVerifiesItsBinaryWithoutAnID(t *testing.T) {
	t.Parallel()
	rows := dumpRows(t, workloadDump)
	withID, bare := savedRows(t, rows, "symbols", "lines"), savedRows(t, rows, "symbols", "lines", "build_id")
	for _, typ := range []string{"CPU", "Real", "Memory"} {
		args := []string{"--no-cache", "--binary", workloadELF, "--type", typ}
		if got, want := folded(t, append(args, "-i", bare)...), folded(t, append(args, "-i", withID)...); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", typ, got, want)
		}
	}
	got := mustRun(t, "timeline", "--no-cache", "-i", bare, "--binary", workloadELF, "-o", "-")
	if !strings.Contains(got.stdout, `"stack":["Work::`) || !strings.Contains(got.stderr, "load address 0x0") {
		t.Errorf("timeline: %s", got.stderr)
	}
}
