// Package receivers starts stand-ins for the servers that chtrace exports to.
// Each listens on loopback until the end of its test, and is safe for concurrent use.
package receivers

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"
)

// A Stub counts requests and does not read what they hold. It suits both
// exporters, since each takes an empty answer for an acknowledgement.
type Stub struct {
	URL string

	posts atomic.Int32
}

// StartStub starts a receiver that answers with a handler or, if that is nil, accepts everything.
func StartStub(t testing.TB, answer http.HandlerFunc) *Stub {
	s := &Stub{}
	s.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body) // or the server would not see the client leave
		s.posts.Add(1)
		if answer != nil {
			answer(w, r)
		}
	})
	return s
}

// Posts returns the number of requests that have arrived, whether or not they were answered.
func (s *Stub) Posts() int { return int(s.posts.Load()) }

// Await waits until so many requests have arrived. It ends the test if that takes a minute.
func (s *Stub) Await(t testing.TB, posts int) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for s.Posts() < posts {
		if time.Now().After(deadline) {
			t.Fatalf("%d requests arrived, want %d", s.Posts(), posts)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Stall gives no answer for as long as the client waits.
func Stall(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Busy asks the client to come back in 50 minutes.
func Busy(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "3000")
	w.WriteHeader(http.StatusServiceUnavailable)
}

// serve runs a handler until the test ends, and returns its URL.
func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
