package retry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// An answer is what a fake receiver does with one attempt.
type answer struct {
	after      time.Duration
	status     int
	retryAfter string
	body       string
	err        error // in place of a response
}

// A fakeReceiver is a transport that gives its answers in turn, and then repeats the last.
type fakeReceiver struct {
	answers []answer
	bodies  []string // of the attempts
}

func (r *fakeReceiver) RoundTrip(req *http.Request) (*http.Response, error) {
	a := r.answers[min(len(r.bodies), len(r.answers)-1)]
	body, _ := io.ReadAll(req.Body)
	r.bodies = append(r.bodies, string(body))
	select {
	case <-req.Context().Done():
		return nil, context.Cause(req.Context())
	case <-time.After(a.after):
	}
	if a.err != nil {
		return nil, a.err
	}
	return &http.Response{
		StatusCode: a.status,
		Header:     http.Header{"Retry-After": {a.retryAfter}, "Location": {"/elsewhere"}},
		Body:       io.NopCloser(strings.NewReader(a.body)),
	}, nil
}

// A postResult is all that a call of Post did.
type postResult struct {
	reply    string
	err      error
	attempts int
	waits    []time.Duration
	took     time.Duration
}

var errStopped = errors.New("stopped")

// post runs Post on a fake clock, which starts in the year 2000. It stops it after a time, unless that is 0.
func post(t *testing.T, o Options, stopAfter time.Duration, answers ...answer) (got postResult) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		o.URL = cmp.Or(o.URL, "http://127.0.0.1/v1")
		o.Timeout = 10 * time.Second
		o.OnRetry = func(_ error, wait time.Duration) { got.waits = append(got.waits, wait) }
		client, err := New(o)
		if err != nil {
			t.Fatal(err)
		}
		receiver := &fakeReceiver{answers: answers}
		client.http.Transport = receiver

		ctx, cancel := context.WithTimeoutCause(t.Context(), cmp.Or(stopAfter, 1000*time.Hour), errStopped)
		defer cancel()
		start := time.Now()
		reply, err := client.Post(ctx, []byte("spans"))
		got.reply = string(reply)
		got.err = err
		got.took = time.Since(start)
		got.attempts = len(receiver.bodies)
		for _, body := range receiver.bodies {
			if body != "spans" {
				t.Errorf("an attempt sent %q", body)
			}
		}
	})
	return got
}

func (r postResult) failedWith(text string) bool {
	return r.err != nil && strings.Contains(r.err.Error(), text)
}

var (
	accept  = answer{status: http.StatusOK, body: "thanks"}
	busy    = answer{status: http.StatusServiceUnavailable}
	patient = Options{Policy: Policy{Patience: time.Minute}}
	forever = Options{Policy: Policy{Forever: true, Grace: 2 * time.Second}}
)

func TestOnlyWhatWaitingCanMendIsTriedAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		first   answer
		wantErr string // empty if the second attempt is made
	}{
		"too many requests":     {first: answer{status: 429}},
		"bad gateway":           {first: answer{status: 502}},
		"unavailable":           {first: answer{status: 503}},
		"gateway timeout":       {first: answer{status: 504}},
		"a lost connection":     {first: answer{err: io.ErrUnexpectedEOF}},
		"no answer in time":     {first: answer{after: time.Hour}},
		"bad request":           {answer{status: 400, body: "no\n"}, `answered 400 Bad Request: "no"`},
		"internal error":        {answer{status: 500}, "answered 500"},
		"a redirect":            {answer{status: 307}, "Redirects are not followed"},
		"an untrusted receiver": {answer{err: &tls.CertificateVerificationError{Err: io.EOF}}, "certificate"},
		"an untrusted client":   {answer{err: &net.OpError{Op: "remote error", Err: io.EOF}}, "remote error"},
		"HTTP in place of TLS":  {answer{err: http.ErrSchemeMismatch}, "HTTP response to HTTPS"},
	} {
		got := post(t, patient, 0, c.first, accept)
		retried := got.err == nil && got.reply == "thanks" && got.attempts == 2
		refused := got.failedWith(c.wantErr) && got.attempts == 1
		if c.wantErr == "" && !retried || c.wantErr != "" && !refused {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestFaultsAreTriedTenTimesAndOutagesWithoutEnd(t *testing.T) {
	t.Parallel()
	o := forever
	o.IsFault = func(status int, _ []byte) bool { return status >= 500 }
	fault := answer{status: 500}
	if got := post(t, o, 0, fault); !errors.Is(got.err, ErrTooManyFaults) || !got.failedWith("answered 500") || got.attempts != 10 {
		t.Errorf("a lasting fault: %+v", got)
	}
	outage := slices.Concat(slices.Repeat([]answer{fault}, 9), slices.Repeat([]answer{busy}, 20), []answer{accept})
	if got := post(t, o, 0, outage...); got.err != nil || got.attempts != 30 {
		t.Errorf("faults and then an outage: %+v", got)
	}
}

func TestWaitsDoubleUpToHalfAMinute(t *testing.T) {
	t.Parallel()
	got := post(t, forever, time.Hour, busy)
	if !errors.Is(got.err, errStopped) || got.took != time.Hour || len(got.waits) < 120 {
		t.Fatalf("got %+v", got)
	}
	longest := 250 * time.Millisecond
	for i, wait := range got.waits {
		if wait < longest/2 || wait > longest {
			t.Errorf("wait %d is %v, want up to %v and at least half of that", i, wait, longest)
		}
		longest = min(2*longest, 30*time.Second)
	}
}

func TestPostGivesUpWithinItsPatience(t *testing.T) {
	t.Parallel()
	got := post(t, patient, 0, busy)
	status, _ := errors.AsType[*StatusError](got.err)
	if !got.failedWith("Gave up") || status == nil || status.Code != busy.status {
		t.Errorf("got %+v", got)
	}
	if got.took <= 30*time.Second || got.took > time.Minute {
		t.Errorf("gave up after %v", got.took)
	}
	got = post(t, Options{}, 0, answer{after: time.Hour})
	if !got.failedWith("no answer within 10s") || !got.failedWith("Gave up after 10s") || got.attempts != 1 {
		t.Errorf("without patience: got %+v", got)
	}
}

func TestRetryAfterIsObeyedForUpToAnHour(t *testing.T) {
	t.Parallel()
	for header, want := range map[string]time.Duration{
		"7":                             7 * time.Second,
		"86400":                         time.Hour,
		"Sat, 01 Jan 2000 00:00:09 GMT": 9 * time.Second,
		"Fri, 01 Jan 2100 00:00:00 GMT": time.Hour,
	} {
		if got := post(t, forever, 0, answer{status: 429, retryAfter: header}, accept); got.err != nil || got.took != want {
			t.Errorf("%s: got %+v, want a wait of %v", header, got, want)
		}
	}
}

func TestRetryAfterBeyondPatienceGivesUpAtOnce(t *testing.T) {
	t.Parallel()
	for _, header := range []string{"120", "Sat, 01 Jan 2000 00:02:00 GMT"} {
		got := post(t, patient, 0, answer{status: 429, retryAfter: header})
		if !got.failedWith("Gave up") || got.waits != nil || got.took != 0 {
			t.Errorf("%s: got %+v", header, got)
		}
	}
}

func TestAStoppedPostWaitsForItsAnswerDuringTheGrace(t *testing.T) {
	t.Parallel()
	if got := post(t, forever, time.Second, answer{after: 2 * time.Second, status: 200}); got.err != nil {
		t.Errorf("an answer within the grace: got %+v", got)
	}
	got := post(t, forever, time.Second, answer{after: 4 * time.Second, status: 200})
	if !errors.Is(got.err, errStopped) || got.took != 3*time.Second || got.attempts != 1 {
		t.Errorf("an answer after the grace: got %+v", got)
	}
}

func TestErrorsHideWhatTheReceiverQuotesOfTheRequest(t *testing.T) {
	t.Parallel()
	o := Options{
		URL: "http://user:url-secret@127.0.0.1/v1?key=query-secret",
		Header: http.Header{
			"Authorization": {"Basic " + BasicAuth("user", "basic-secret")},
			"Cookie":        {"a=1; session=cookie-secret"},
		},
	}
	const quoted = "url-secret query-secret basic-secret cookie-secret 1"
	for _, a := range []answer{{status: 401, body: quoted}, {err: errors.New(quoted)}} {
		got := post(t, o, 0, a)
		if got.failedWith("secret") || !got.failedWith("http://127.0.0.1/v1") || !got.failedWith("*** *** *** *** 1") {
			t.Errorf("got %v", got.err)
		}
	}
}
