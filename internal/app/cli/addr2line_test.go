package cli

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	addr2lineProgram = filepath.Join(packageDir, "../../../testdata/debugfile/program")
	addr2lineOther   = filepath.Join(packageDir, "../../../testdata/debugfile/other.debug")
)

const addr2lineID = "aabbccdd00112233"

// addr2lineInlined returns the address of the fixture's first instruction, which is of square, inlined into area.
func addr2lineInlined(t *testing.T) uint64 {
	t.Helper()
	file, err := elf.Open(addr2lineProgram)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return file.Section(".text").Addr
}

func TestAddr2lineShowsFullNamesLinesAndInlinedCalls(t *testing.T) {
	t.Parallel()
	address := addr2lineInlined(t)
	text := fmt.Sprintf("%#x shapes::square(int) at program.cpp:2\n  inlined into shapes::area(int) at program.cpp:3\n0x1 ??\n", address)
	lines := fmt.Sprintf(`{"address":"%#x","frames":[{"function":"shapes::square(int)","linkage_name":"_ZN6shapes6squareEi","file":"program.cpp","line":2},`+
		`{"function":"shapes::area(int)","linkage_name":"_ZN6shapes4areaEi","file":"program.cpp","line":3}]}`+"\n"+`{"address":"0x1","frames":[]}`+"\n", address)
	sh := newShell(t)
	for _, c := range []struct {
		name, want string
		args       []string
	}{
		{"first run", text, nil},
		{"from the cache", text, nil},
		{"without the cache", text, []string{"--no-cache"}},
		{"as JSON", lines, []string{"--format", "json"}},
		{"picked by an upper-case id", text, []string{"--binary", addr2lineOther, "--build-id", strings.ToUpper(addr2lineID)}},
	} {
		got := sh.mustRun(slices.Concat([]string{"addr2line", "--binary", addr2lineProgram, fmt.Sprintf("%#x", address), "0x1"}, c.args)...)
		if got.stdout != c.want || !strings.Contains(got.stderr, "1 of 2 addresses") {
			t.Errorf("%s: got\n%s%swant\n%s", c.name, got.stdout, got.stderr, c.want)
		}
	}
}

func TestAddr2lineKeepsNamesFromActingOnTheTerminal(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(addr2lineProgram)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, bytes.ReplaceAll(data, []byte("area"), []byte("\x1b[2J")), 0o600); err != nil {
		t.Fatal(err)
	}
	got := mustRun(t, "addr2line", "--binary", path, fmt.Sprintf("%#x", addr2lineInlined(t))).stdout
	if !strings.Contains(got, `\x1b[2J`) {
		t.Errorf("got %q", got)
	}
	if err := os.WriteFile(path, bytes.ReplaceAll(data, []byte("area"), []byte("\u009b2J")), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := mustRun(t, "addr2line", "--format", "json", "--binary", path, fmt.Sprintf("%#x", addr2lineInlined(t))).stdout; !strings.Contains(got, `\u009b2J`) {
		t.Errorf("got %q", got)
	}
}

func TestAddr2lineReadsStdin(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.Stdin = strings.NewReader(fmt.Sprintf("[%d]\r\n", addr2lineInlined(t)))
	out := sh.mustRun("addr2line", "--binary", addr2lineProgram, "--format", "json").stdout
	var got struct{ Frames []struct{ Function string } }
	err := json.Unmarshal([]byte(out), &got)
	if err != nil || len(got.Frames) == 0 || got.Frames[len(got.Frames)-1].Function != "shapes::area(int)" {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestAddr2lineRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		args   []string
		status int
		want   string
	}{
		{"no file", []string{"0x1"}, wrongUsage, "--binary"},
		{"not an address", []string{"--binary", addr2lineProgram, "main"}, wrongUsage, `"main" is not an address`},
		{"two builds", []string{"--binary", addr2lineProgram, "--binary", addr2lineOther, "0x1"}, failed, "Pick one with --build-id"},
		{"another build", []string{"--binary", addr2lineProgram, "--build-id", "0123456789", "0x1"}, failed, "0123456789, and --binary holds " + addr2lineID},
		{"unknown build", []string{"--build-id", "0123456789", "0x1"}, failed, "found no file of build 0123456789"},
	} {
		got := runChtrace(t, append([]string{"addr2line"}, c.args...)...)
		if got.status != c.status || got.stdout != "" || !strings.Contains(got.stderr, c.want) {
			t.Errorf("%s: got %+v, want status %d and %q", c.name, got, c.status, c.want)
		}
	}
}
