package follow

import (
	"maps"
	"slices"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
)

// Absent reports whether a replica was not read and may yet be. A state must not pass over such a read in silence.
func Absent(notices []chtrace.Notice) bool {
	return slices.ContainsFunc(notices, func(n chtrace.Notice) bool {
		return notice.Is(n, notice.ReplicaUnavailable, notice.ReplicaLost, notice.ReplicasLeftOut)
	})
}

// Told has the last text that the user saw under each notice code.
type Told map[string]string

// News returns a notice about an assumption once, and one about missing data whenever it changes.
func (t Told) News(notices []chtrace.Notice) (news []chtrace.Notice) {
	now := Told{}
	for _, n := range notices {
		now[n.Code] += n.Message
	}
	for _, n := range notices {
		if last, told := t[n.Code]; !told || n.MissingData && last != now[n.Code] {
			news = append(news, n)
		}
	}
	maps.Copy(t, now)
	return news
}
