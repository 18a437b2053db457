package perfettoui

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
	err := Serve(t.Context(), "127.0.0.1:0", saved(t), func(link string) {
		url, _ := strings.CutPrefix(link, Origin+"/#!/?url=")
		root := strings.Join(strings.Split(url, "/")[:3], "/")
		for _, tc := range []struct {
			method, url, origin string
			status              int
		}{
			{"GET", url, "", http.StatusForbidden},
			{"GET", url, "https://example.com", http.StatusForbidden},
			{"GET", root + "/", Origin, http.StatusNotFound},
			{"GET", root + "/trace", Origin, http.StatusNotFound},
			{"POST", url, Origin, http.StatusMethodNotAllowed},
			{"OPTIONS", url, Origin, http.StatusNoContent},
			{"GET", url, Origin, http.StatusOK},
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
				tc.status < 300 && response.Header.Get("Access-Control-Allow-Origin") != Origin {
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
	if err := Serve(ctx, "127.0.0.1:0", saved(t), func(string) { interrupt() }); err != nil {
		t.Error(err)
	}
}

func TestATakenPortSaysWhatToDo(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	err = Serve(t.Context(), taken.Addr().String(), saved(t), func(string) { t.Fatal("it serves") })
	if err == nil || !strings.Contains(err.Error(), "drop the file on "+Origin) {
		t.Errorf("got %v", err)
	}
}
