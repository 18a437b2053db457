package retry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestRetryAfterBeyondPatienceGivesUpAtOnce(t *testing.T) {
	for _, after := range []string{"120", time.Now().Add(2 * time.Minute).UTC().Format(http.TimeFormat)} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", after)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		defer server.Close()
		c, err := New(Options{URL: server.URL, Policy: Policy{Timeout: time.Minute, Patience: time.Minute,
			OnRetry: func(_ error, wait time.Duration) { t.Fatalf("%s: would wait only %s", after, wait) }}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Post(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "Gave up") {
			t.Errorf("%s: got %v", after, err)
		}
	}
}
