package receivers

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	pprof "github.com/google/pprof/profile"
)

// PyroscopeOptions let a test step in while a push is served.
type PyroscopeOptions struct {
	// AnyAge accepts profiles that are over an hour old.
	AnyAge bool
	// Before may answer in the receiver's place, and the profiles are then not stored.
	Before func(w http.ResponseWriter, r *http.Request) (answered bool)
	// After runs when the profiles are stored and not yet acknowledged.
	After func(r *http.Request)
}

// A Pyroscope follows Pyroscope's documented Push API, and refuses what its default limits do.
type Pyroscope struct {
	URL string

	options PyroscopeOptions
	mu      sync.Mutex
	pushes  [][]Profile
	header  http.Header
}

// A Profile is a pushed profile, with the labels of its series.
type Profile struct {
	Labels map[string]string
	*pprof.Profile
}

// StartPyroscope starts a receiver.
func StartPyroscope(t testing.TB, options PyroscopeOptions) *Pyroscope {
	p := &Pyroscope{options: options}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /push.v1.PusherService/Push", p.push)
	p.URL = serve(t, mux.ServeHTTP)
	return p
}

func (p *Pyroscope) push(w http.ResponseWriter, r *http.Request) {
	if p.options.Before != nil && p.options.Before(w, r) {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	profiles, err := p.decode(r)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		json.NewEncoder(w).Encode(map[string]string{"code": "invalid_argument", "message": err.Error()})
		return
	}
	p.mu.Lock()
	p.pushes = append(p.pushes, profiles)
	p.header = r.Header
	p.mu.Unlock()
	if p.options.After != nil {
		p.options.After(r)
	}
	io.WriteString(w, "{}")
}

type label struct{ Name, Value string }

func (p *Pyroscope) decode(r *http.Request) ([]Profile, error) {
	var request struct {
		Series []struct {
			Labels  []label
			Samples []struct{ RawProfile []byte }
		}
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil || r.Header.Get("Content-Type") != "application/json" {
		return nil, fmt.Errorf("not a JSON PushRequest: %v", err)
	}
	var all []Profile
	for _, series := range request.Series {
		labels, err := checkLabels(series.Labels)
		if err != nil {
			return nil, err
		}
		for _, sample := range series.Samples {
			profile, err := p.checkProfile(sample.RawProfile)
			if err != nil {
				return nil, err
			}
			all = append(all, Profile{labels, profile})
		}
	}
	return all, nil
}

var prometheusName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)

// checkLabels returns the labels by name, or the reason for which Pyroscope refuses them.
func checkLabels(list []label) (map[string]string, error) {
	labels := map[string]string{}
	for _, l := range list {
		validName := prometheusName.MatchString(l.Name) && len(l.Name) <= 1024
		validValue := utf8.ValidString(l.Value) && len(l.Value) <= 2048
		if !validName || !validValue || labels[l.Name] != "" {
			return nil, fmt.Errorf("invalid label %q", l.Name)
		}
		labels[l.Name] = l.Value
	}
	if len(labels) > 30 || !prometheusName.MatchString(labels["__name__"]) || labels["service_name"] == "" {
		return nil, fmt.Errorf("invalid labels %v", labels)
	}
	return labels, nil
}

// checkProfile returns a gzipped profile parsed, or the reason for which Pyroscope refuses it.
func (p *Pyroscope) checkProfile(zipped []byte) (*pprof.Profile, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(unzipped)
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
	case !p.options.AnyAge && time.Since(time.Unix(0, profile.TimeNanos)) > time.Hour:
		return nil, errors.New("outside of the ingestion window")
	}
	return profile, nil
}

// Header returns the header of the latest push that was stored.
func (p *Pyroscope) Header() http.Header {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.header
}

// Profiles returns each stored profile once, and counts the pushes that repeated one.
// Two profiles are the same if they have the same labels and start in the same millisecond.
func (p *Pyroscope) Profiles() (all []Profile, repeats int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := map[string]bool{}
	for _, push := range p.pushes {
		repeated := false
		for _, profile := range push {
			identity := fmt.Sprint(profile.Labels, profile.TimeNanos/1e6)
			if seen[identity] {
				repeated = true
				continue
			}
			seen[identity] = true
			all = append(all, profile)
		}
		if repeated {
			repeats++
		}
	}
	return all, repeats
}

// Weights adds up one sample type of the profiles that have a name. Its keys are "replica;leaf;...;root".
func (p *Pyroscope) Weights(name, sampleType string) map[string]int64 {
	sums := map[string]int64{}
	all, _ := p.Profiles()
	for _, profile := range all {
		if profile.Labels["__name__"] == name {
			addWeights(sums, profile.Profile, sampleType, func(*pprof.Sample) string { return profile.Labels["replica"] })
		}
	}
	return sums
}

// WeightsOf adds up a profile that chtrace pprof wrote, for comparison with [Pyroscope.Weights].
func WeightsOf(p *pprof.Profile, sampleType string) map[string]int64 {
	sums := map[string]int64{}
	addWeights(sums, p, sampleType, func(s *pprof.Sample) string { return s.Label["replica"][0] })
	return sums
}

func addWeights(sums map[string]int64, p *pprof.Profile, sampleType string, replica func(*pprof.Sample) string) {
	column := slices.IndexFunc(p.SampleType, func(t *pprof.ValueType) bool { return t.Type == sampleType })
	for _, sample := range p.Sample {
		key := replica(sample)
		for _, location := range sample.Location {
			for _, line := range location.Line {
				key += ";" + line.Function.Name
			}
		}
		sums[key] += sample.Value[column]
	}
}
