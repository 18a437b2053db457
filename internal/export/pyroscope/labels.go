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

// Add adds a label of the user's, written as name=value, if Pyroscope would accept it.
func (l Labels) Add(pair string) error {
	name, value, found := strings.Cut(pair, "=")
	switch _, repeated := l[name]; {
	case !found:
		return errors.New("it must be name=value")
	case !labelName.MatchString(name) || len(name) > maxNameLength:
		return fmt.Errorf("a label's name has up to %d letters, digits and underscores, and does not start with a digit", maxNameLength)
	case strings.HasPrefix(name, "__") || slices.Contains([]string{"service_name", "replica", "work", "query_hash"}, name):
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

// A work is what a query id stands for. Ids themselves would make a series for every query.
type work struct{ kind, hash string }

// workOf tells the work of each query. A child counts for the shape of its initial query, where that is known.
func workOf(trace *chtrace.Trace) map[*chtrace.Query]work {
	initial := map[string]uint64{}
	for _, q := range trace.Queries {
		if q.Log != nil && q.InitialID == q.ID {
			initial[q.ID] = q.Log.Hash
		}
	}
	all := map[*chtrace.Query]work{}
	for _, q := range trace.Queries {
		background, isBackground := tracelog.Background(q.ID)
		switch {
		case q.Log != nil:
			hash, known := initial[q.InitialID]
			if !known || q.InitialID == q.ID {
				hash = q.Log.Hash
			}
			all[q] = work{"query", strconv.FormatUint(hash, 10)}
		case q.NoID:
		case isBackground:
			all[q] = work{kind: background.Kind}
		default:
			all[q] = work{kind: "query"}
		}
	}
	return all
}

// An origin tells the series of one type apart.
type origin struct {
	start   int64
	replica string
	work
}

func (from origin) labels(k kind, o Options) Labels {
	// Without __delta__, Pyroscope takes alloc_space for a running total and subtracts the previous profile.
	all := Labels{"__name__": k.name, "__delta__": "false", "service_name": o.Service}
	for name, value := range map[string]string{"replica": from.replica, "work": from.kind, "query_hash": from.hash} {
		if value = safetext.Line(value); value != "" {
			all[name] = strings.ToValidUTF8(value[:min(len(value), maxValueLength)], "")
		}
	}
	maps.Copy(all, o.Labels)
	return all
}
