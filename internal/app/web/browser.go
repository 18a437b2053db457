// Package web shows results in a browser: a file, a profile in pprof's web UI, or a trace in the Perfetto UI.
package web

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	system "github.com/pkg/browser"

	"github.com/chtrace/chtrace/internal/core/env"
)

// launchTimeout is how long a browser has to fail. One that was not running yet does not return until it is closed.
const launchTimeout = 2 * time.Second

// The launcher's chatter must not mix with a result on stdout.
func init() { system.Stdout, system.Stderr = nil, nil }

// OpenBrowser shows a file, or an http or https address, in the browser that $BROWSER names, or else in the system's.
// $BROWSER is a program, or a command whose words are split at spaces. It gets a URL as its last argument.
func OpenBrowser(environment env.Env, pathOrURL string) error {
	address := pathOrURL
	if !strings.HasPrefix(address, "http://") && !strings.HasPrefix(address, "https://") {
		path, err := filepath.Abs(pathOrURL)
		if err != nil {
			return err
		}
		// A Windows path lacks the first slash.
		fileURL := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
		address = fileURL.String()
	}
	done := make(chan error, 1)
	go func() { done <- launch(environment.Get("BROWSER"), address) }()
	select {
	case err := <-done:
		if err != nil {
			return fmt.Errorf("cannot open %s in a browser: %w. "+
				"Open it yourself, or set BROWSER to a browser's command", pathOrURL, err)
		}
	case <-time.After(launchTimeout):
	}
	return nil
}

func launch(command, address string) error {
	words := strings.Fields(command)
	if len(words) == 0 {
		return system.OpenURL(address)
	}
	// A program's path may hold spaces.
	if _, err := exec.LookPath(command); err == nil {
		words = []string{command}
	}
	return exec.Command(words[0], append(words[1:], address)...).Run()
}
