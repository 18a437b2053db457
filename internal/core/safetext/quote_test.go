package safetext

import (
	"os/exec"
	"testing"
)

func TestAWordSurvivesAShell(t *testing.T) {
	t.Parallel()
	for _, word := range []string{"", "plain", "it's $HOME; `x` *", "~", "a\nb\x1b\xff", "é!"} {
		got, err := exec.Command("bash", "-c", "printf '[%s]' "+ShellWord(word)).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Errorf("%q: got %q, %v", word, got, err)
		}
	}
}
