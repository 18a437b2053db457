package cli

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// releasedMatch is the --match under which the state files were written.
const releasedMatch = "released.FROM"

// A releasedState is a state file that the release wrote.
type releasedState struct {
	name     string
	command  string    // the exporter and its own flags
	position time.Time // how far the export had come
}

var releasedStates = []releasedState{
	{
		name:     "otlp.state",
		command:  "export otlp",
		position: time.Unix(1798518117, 0),
	},
	{
		name:     "otlp-radar.state",
		command:  "export otlp --budget 50% --sampler radar --episode-size 5",
		position: time.Unix(1798518117, 0),
	},
	{
		name:     "pyroscope.state",
		command:  "export pyroscope --profile-interval 1s",
		position: time.Unix(1798518115, 0),
	},
}

// closedLoopbackAddress returns the address of a port that was free a moment ago.
func closedLoopbackAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// resume follows from a copy of the state file, and returns what the command said.
// No server answers, so an export that accepts the state fails at its first connection.
func (s releasedState) resume(t *testing.T, match string) string {
	t.Helper()
	saved := readReleasedFile(t, s.name)
	path := filepath.Join(t.TempDir(), s.name)
	if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
		t.Fatal(err)
	}

	address := closedLoopbackAddress(t)
	args := append(strings.Fields(s.command),
		"--follow",
		"--state", path,
		"--match", match,
		"--cluster", "default",
		"--table", "default.trace_copy",
		"--dsn", "clickhouse://"+address,
		"--endpoint", "http://"+address,
	)
	got := runChtrace(t, args...)
	if got.status != 1 {
		t.Errorf("got status %d, want 1\n%s", got.status, got.stderr)
	}

	left, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if string(left) != saved {
		t.Errorf("nothing was sent, and yet the state changed to\n%s", left)
	}
	return got.stderr
}

func TestReleasedStateResumes(t *testing.T) {
	t.Parallel()
	for _, state := range releasedStates {
		t.Run(state.name, func(t *testing.T) {
			t.Parallel()
			said := state.resume(t, releasedMatch)
			position := state.position.Format(time.DateTime)
			if !strings.Contains(said, position) {
				t.Errorf("the export did not resume from %s:\n%s", position, said)
			}
			if !strings.Contains(said, "refused") {
				t.Errorf("the export did not go on to connect:\n%s", said)
			}
		})
	}
}

func TestReleasedStateIsRefusedUnderAnotherMatch(t *testing.T) {
	t.Parallel()
	for _, state := range releasedStates {
		t.Run(state.name, func(t *testing.T) {
			t.Parallel()
			said := state.resume(t, "other")
			if !strings.Contains(said, "belongs to another selection") {
				t.Errorf("the state was not refused:\n%s", said)
			}
		})
	}
}
