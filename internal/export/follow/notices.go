package follow

import (
	"errors"
	"maps"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// Absent reports whether the notices of a read say that it missed a replica which may come back.
// An exporter must then read the same time again later, or tell the user what it leaves out.
func Absent(notices []chtrace.Notice) bool {
	return notice.Has(notices, notice.ReplicaUnavailable, notice.ReplicaLost, notice.ReplicasLeftOut)
}

// Untrusted returns an error if the notices of a read say that it may lack rows of a replica that
// answered, or hold too many. An exporter must then send nothing of it, and read the same time again.
func Untrusted(notices []chtrace.Notice) error {
	for _, n := range notices {
		if notice.Is(n, notice.SettingCut, notice.RowsVanished, notice.RowsUncounted) {
			return untrustedError{n}
		}
	}
	return nil
}

type untrustedError struct{ cause chtrace.Notice }

func (e untrustedError) Error() string { return strings.TrimSuffix(e.cause.Message, ".") }

func (e untrustedError) ShorterReadMayFit() bool { return notice.Is(e.cause, notice.SettingCut) }

// IsCut reports whether a setting cut a read or stopped it at a limit, which a shorter read may stay below.
func IsCut(err error) bool {
	var limit interface{ ShorterReadMayFit() bool }
	return errors.As(err, &limit) && limit.ShorterReadMayFit()
}

// Told keeps an export from repeating its notices at every step.
// It maps each notice code to the messages that last came with that code.
type Told map[string]string

// News returns those of the notices that the user should see, and records them all.
// A notice about an assumption is returned only the first time that its code appears.
// One about missing data is returned whenever the messages with its code have changed.
func (t Told) News(notices []chtrace.Notice) []chtrace.Notice {
	current := Told{}
	for _, n := range notices {
		current[n.Code] += n.Message
	}
	var news []chtrace.Notice
	for _, n := range notices {
		previous, told := t[n.Code]
		changed := previous != current[n.Code]
		if !told || n.MissingData && changed {
			news = append(news, n)
		}
	}
	maps.Copy(t, current)
	return news
}
