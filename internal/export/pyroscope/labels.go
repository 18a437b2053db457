package pyroscope

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/safetext"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// Pyroscope's default limits on labels.
const (
	maxNameLength  = 1024
	maxValueLength = 2048
	// maxExtraLabels leaves room, of the 30 that a series may have, for chtrace's own.
	maxExtraLabels = 20
)

// Labels maps names to values.
type Labels map[string]string

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// ownLabels are the labels that chtrace sets, besides those that start with two underscores.
var ownLabels = []string{"service_name", "replica", "work", "query_hash"}

// Add adds a label of the user's, written as name=value, if Pyroscope would accept it.
func (l Labels) Add(pair string) error {
	name, value, found := strings.Cut(pair, "=")
	_, repeated := l[name]
	switch {
	case !found:
		return errors.New("it must be name=value")
	case !labelName.MatchString(name) || len(name) > maxNameLength:
		return fmt.Errorf("a label's name has up to %d letters, digits and underscores, "+
			"and does not start with a digit", maxNameLength)
	case strings.HasPrefix(name, "__") || slices.Contains(ownLabels, name):
		return fmt.Errorf("the label %s is chtrace's or Pyroscope's own. Choose another name", name)
	case repeated:
		return fmt.Errorf("the label %s was given twice", name)
	case len(l) == maxExtraLabels:
		return fmt.Errorf("at most %d labels can be added", maxExtraLabels)
	}
	if err := CheckValue(value); err != nil {
		return err
	}
	l[name] = value
	return nil
}

// CheckValue fails if Pyroscope would not accept a label's value.
func CheckValue(value string) error {
	if value == "" || len(value) > maxValueLength || !utf8.ValidString(value) {
		return fmt.Errorf("a label's value is 1 to %d bytes of UTF-8", maxValueLength)
	}
	return nil
}

// workLabels say what a query id stands for. Ids themselves would make a series for every query.
type workLabels struct {
	work      string // "query", or a kind of background work
	queryHash string // normalized_query_hash
}

// workOf returns the labels of each query. A child gets the hash of its initial query, where that is known.
func workOf(trace *chtrace.Trace) map[*chtrace.Query]workLabels {
	initialHashes := map[string]uint64{}
	for _, q := range trace.Queries {
		if q.Log != nil && q.InitialID == q.ID {
			initialHashes[q.ID] = q.Log.Hash
		}
	}
	all := map[*chtrace.Query]workLabels{}
	for _, q := range trace.Queries {
		background, isBackground := tracelog.Background(q.ID)
		switch {
		case q.Log != nil:
			hash, known := initialHashes[q.InitialID]
			if !known || q.InitialID == q.ID {
				hash = q.Log.Hash
			}
			all[q] = workLabels{work: "query", queryHash: strconv.FormatUint(hash, 10)}
		case q.NoID: // nothing is known of the work
		case isBackground:
			all[q] = workLabels{work: background.Kind}
		default:
			all[q] = workLabels{work: "query"}
		}
	}
	return all
}

// A seriesKey tells the series of one profile type apart.
type seriesKey struct {
	start   int64 // of the interval, in nanoseconds since the Unix epoch
	replica string
	workLabels
}

// labels returns all labels of a series. One whose value would be empty is left out.
func (k seriesKey) labels(t profileType, o Options) Labels {
	// Without __delta__, Pyroscope takes alloc_space for a running total and subtracts the previous profile.
	all := Labels{"__name__": t.name, "__delta__": "false", "service_name": o.Service}
	for name, value := range (Labels{"replica": k.replica, "work": k.work, "query_hash": k.queryHash}) {
		value = safetext.Line(value)
		if value != "" {
			// The cut may fall within a character.
			all[name] = strings.ToValidUTF8(value[:min(len(value), maxValueLength)], "")
		}
	}
	maps.Copy(all, o.Labels)
	return all
}
