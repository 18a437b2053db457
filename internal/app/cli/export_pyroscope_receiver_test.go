package cli

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	pprof "github.com/google/pprof/profile"
)

// A pushReceiver follows Pyroscope's documented Push API, and refuses what its default limits do.
type pushReceiver struct {
	*httptest.Server
	sync.Mutex
	anyAge bool
	// intercept may answer a request itself. It runs after the profiles are stored if late is set.
	intercept func(w http.ResponseWriter, r *http.Request, late bool) (answered bool)
	pushes    [][]pushedProfile
	header    http.Header
}

type pushedProfile struct {
	labels map[string]string
	*pprof.Profile
}

func (p pushedProfile) identity() string { return fmt.Sprint(p.labels, p.TimeNanos/1e6) }

func startPushReceiver(t *testing.T, p *pushReceiver) *pushReceiver {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /push.v1.PusherService/Push", func(w http.ResponseWriter, r *http.Request) {
		if p.intercept != nil && p.intercept(w, r, false) {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		profiles, err := p.decode(r)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			json.NewEncoder(w).Encode(map[string]string{"code": "invalid_argument", "message": err.Error()})
			return
		}
		p.Lock()
		p.pushes, p.header = append(p.pushes, profiles), r.Header
		p.Unlock()
		if p.intercept == nil || !p.intercept(w, r, true) {
			io.WriteString(w, "{}")
		}
	})
	p.Server = httptest.NewServer(mux)
	t.Cleanup(p.Close)
	return p
}

var prometheusName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

func (p *pushReceiver) decode(r *http.Request) (all []pushedProfile, err error) {
	var request struct {
		Series []struct {
			Labels  []struct{ Name, Value string }
			Samples []struct{ RawProfile []byte }
		}
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil || r.Header.Get("Content-Type") != "application/json" {
		return nil, fmt.Errorf("not a JSON PushRequest: %v", err)
	}
	for _, series := range request.Series {
		labels := map[string]string{}
		for _, l := range series.Labels {
			if !prometheusName.MatchString(l.Name) || len(l.Name) > 1024 || len(l.Value) > 2048 || !utf8.ValidString(l.Value) || labels[l.Name] != "" {
				return nil, fmt.Errorf("invalid label %q", l.Name)
			}
			labels[l.Name] = l.Value
		}
		if len(labels) > 30 || !prometheusName.MatchString(labels["__name__"]) || labels["service_name"] == "" {
			return nil, fmt.Errorf("invalid labels %v", labels)
		}
		for _, sample := range series.Samples {
			zipped, err := gzip.NewReader(bytes.NewReader(sample.RawProfile))
			if err != nil {
				return nil, err
			}
			raw, err := io.ReadAll(zipped)
			if err != nil {
				return nil, err
			}
			profile, err := pprof.ParseData(raw)
			switch {
			case err != nil:
				return nil, err
			case len(raw) > 4<<20 || len(profile.Sample) > 16_000:
				return nil, fmt.Errorf("a profile of %d bytes and %d samples exceeds the limits", len(raw), len(profile.Sample))
			case slices.ContainsFunc(profile.Sample, func(s *pprof.Sample) bool { return slices.Min(s.Value) < 0 }):
				return nil, errors.New("negative value")
			case !p.anyAge && time.Since(time.Unix(0, profile.TimeNanos)) > time.Hour:
				return nil, errors.New("outside of the ingestion window")
			}
			all = append(all, pushedProfile{labels, profile})
		}
	}
	return all, nil
}

// distinct returns each profile once, and counts the pushes that repeated one.
func (p *pushReceiver) distinct() (all []pushedProfile, repeats int) {
	p.Lock()
	defer p.Unlock()
	seen := map[string]bool{}
	for _, push := range p.pushes {
		before := len(all)
		for _, profile := range push {
			if !seen[profile.identity()] {
				seen[profile.identity()], all = true, append(all, profile)
			}
		}
		if len(all)-before < len(push) {
			repeats++
		}
	}
	return all, repeats
}

// weights adds up a sample type of the profiles with a name, by replica and stack.
func (p *pushReceiver) weights(name, column string) map[string]int64 {
	sums := map[string]int64{}
	all, _ := p.distinct()
	for _, profile := range all {
		if profile.labels["__name__"] == name {
			addPushedWeights(sums, profile.Profile, column, func(*pprof.Sample) string { return profile.labels["replica"] })
		}
	}
	return sums
}

func addPushedWeights(sums map[string]int64, p *pprof.Profile, column string, replica func(*pprof.Sample) string) {
	i := slices.IndexFunc(p.SampleType, func(t *pprof.ValueType) bool { return t.Type == column })
	for _, s := range p.Sample {
		key := replica(s)
		for _, l := range s.Location {
			for _, line := range l.Line {
				key += ";" + line.Function.Name
			}
		}
		sums[key] += s.Value[i]
	}
}
