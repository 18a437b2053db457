package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/pprof/profile"
)

func TestAnAddressWithoutAHostIsLoopback(t *testing.T) {
	for text, want := range map[string]string{"8080": "127.0.0.1:8080", ":8080": "127.0.0.1:8080", ":": "127.0.0.1:", "localhost:0": "localhost:0",
		"[::1]:80": "[::1]:80", "0.0.0.0:80": "0.0.0.0:80", "": "", "localhost": "", "99999": "", "http://localhost:80": ""} {
		if got, err := ParseAddress(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestOtherMachinesGetTheProfileButNoSourceFiles(t *testing.T) {
	handler, err := newHandler(&profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}}}, false)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{"/ui/download": http.StatusOK, "/ui/source?f=.": http.StatusForbidden} {
		got := httptest.NewRecorder()
		if handler.ServeHTTP(got, httptest.NewRequest("GET", path, nil)); got.Code != want {
			t.Errorf("%s: status %d, want %d", path, got.Code, want)
		}
	}
}
