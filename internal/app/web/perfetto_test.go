package web

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const content = "a trace"

func saved(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "a b#.pftrace")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyTheUIGetsOnlyTheFileAndThenServingEnds(t *testing.T) {
	err := ServePerfetto(t.Context(), "127.0.0.1:0", saved(t), func(link string) {
		url, _ := strings.CutPrefix(link, PerfettoOrigin+"/#!/?url=")
		root := strings.Join(strings.Split(url, "/")[:3], "/")
		for _, tc := range []struct {
			method, url, origin string
			status              int
		}{
			{"GET", url, "", http.StatusForbidden},
			{"GET", url, "https://example.com", http.StatusForbidden},
			{"GET", root + "/", PerfettoOrigin, http.StatusNotFound},
			{"GET", root + "/trace", PerfettoOrigin, http.StatusNotFound},
			{"POST", url, PerfettoOrigin, http.StatusMethodNotAllowed},
			{"OPTIONS", url, PerfettoOrigin, http.StatusNoContent},
			{"GET", url, PerfettoOrigin, http.StatusOK},
		} {
			request, err := http.NewRequest(tc.method, tc.url, nil)
			if err != nil {
				t.Fatal(err)
			}
			request.Header.Set("Origin", tc.origin)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if response.StatusCode != tc.status || (string(body) == content) != (tc.status == http.StatusOK) ||
				tc.status < 300 && response.Header.Get("Access-Control-Allow-Origin") != PerfettoOrigin {
				t.Errorf("%+v: got %s, %v and %q", tc, response.Status, response.Header, body)
			}
		}
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAnInterruptEndsTheWait(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if err := ServePerfetto(ctx, "127.0.0.1:0", saved(t), func(string) { interrupt() }); err != nil {
		t.Error(err)
	}
}

func TestATakenPortSaysWhatToDo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	err = ServePerfetto(t.Context(), taken.Addr().String(), saved(t), func(string) { t.Fatal("it serves") })
	if err == nil || !strings.Contains(err.Error(), "drop the file on "+PerfettoOrigin) {
		t.Errorf("got %v", err)
	}
}
