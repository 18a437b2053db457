package option

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestTheGoAPINamesItsOwnFields(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]string{
		"Pass " + Period + " or " + Binary + ".": "Pass Options.Period or offline.Resolver.Binaries.",
		"Pass " + HideIdle + ".":                 "Pass chtrace's --hide-idle.",
		"Pass " + At + " peak.":                  "Pass Options.AtPeak.",
		"The query --period has no rows.":        "The query --period has no rows.",
		"half a mark " + start + "period":        "half a mark " + start + "period",
	} {
		if got := GoAPI(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARewordedErrorKeepsItsCause(t *testing.T) {
	t.Parallel()
	err := GoAPI.Error(fmt.Errorf("%w. Check "+Table, io.EOF))
	if !errors.Is(err, io.EOF) || err.Error() != "EOF. Check cluster.Options.Table" {
		t.Errorf("got %v", err)
	}
	if seen := map[error]bool{err: true}; !seen[err] || errors.Unwrap(err) != io.EOF {
		t.Error("the error is not comparable, or unwraps to something other than its cause")
	}
	// A caller may compare the error that its own callback returned.
	if GoAPI.Error(io.EOF) != io.EOF || GoAPI.Error(nil) != nil {
		t.Error("an error without advice was wrapped")
	}
}
