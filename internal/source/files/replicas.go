package files

import (
	"slices"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/tracelog"
)

// A replica remembers the filter's verdicts on one host and its query ids.
type replica struct {
	*chtrace.Replica
	selected bool
	isFile   bool              // whether it is named after its file, for lack of a hostname
	queries  map[string]*query // by the id as the rows have it
}

type query struct {
	id       string
	selected bool
	span     span
	interned *chtrace.Query // nil until a row is visited
}

// A span covers the times of some rows. Rows without a time count as 0.
type span struct {
	first, last int64
	filled      bool
}

func (s *span) add(at int64) {
	if !s.filled {
		*s = span{at, at, true}
	}
	s.first, s.last = min(s.first, at), max(s.last, at)
}

func (s span) mayOverlap(o span) bool {
	return s.filled && o.filled && (s.first == 0 || o.first == 0 || s.first <= o.last && o.first <= s.last)
}

func (r *reader) replica(name []byte) *replica {
	rep := r.replicas[string(name)]
	if rep == nil {
		rep = &replica{Replica: &chtrace.Replica{Name: string(name)}, queries: map[string]*query{}}
		rep.selected = r.filter.Replica(rep.Name)
		r.replicas[rep.Name] = rep
	}
	return rep
}

// fileReplica returns the replica of a file's rows that have no hostname.
func (r *reader) fileReplica(file string) *replica {
	rep := r.replica([]byte(file))
	r.hostless, rep.isFile = file, true
	return rep
}

func (rep *replica) where() string {
	if rep.isFile {
		return "in " + rep.Name
	}
	return "on " + rep.Name
}

func (r *reader) query(rep *replica, id []byte) *query {
	q := rep.queries[string(id)]
	if q == nil {
		key := string(id)
		q = &query{}
		q.id, q.selected = r.filter.ID(key)
		// A copy of a whole file keeps the rows of chtrace's own queries too.
		q.selected = q.selected || r.copying && len(r.sel.QueryIDs) == 0 && r.sel.IDMatch == nil
		rep.queries[key] = q
	}
	return q
}

// noticeChildren warns when replicas that have no rows of the wanted queries
// ran others meanwhile. Only query_log could tell whether those are children.
func (r *reader) noticeChildren() {
	if len(r.sel.QueryIDs) == 0 || r.sel.Children == chtrace.NoChildren {
		return
	}
	var wanted []span
	var others []*replica
	for _, rep := range r.replicas {
		before := len(wanted)
		for _, q := range rep.queries {
			if q.selected && q.span.filled {
				wanted = append(wanted, q.span)
			}
		}
		if len(wanted) == before {
			others = append(others, rep)
		}
	}
	var suspects []string
	for _, rep := range others {
		for id, q := range rep.queries {
			if mayBeChild(id) && slices.ContainsFunc(wanted, q.span.mayOverlap) {
				suspects = append(suspects, id+" "+rep.where())
			}
		}
	}
	if len(suspects) > 0 {
		slices.Sort(suspects)
		r.table.Notify(notice.New(notice.ChildrenNotFollowed,
			"A dump has no query_log, so child queries were not followed. Other replicas ran these meanwhile: %s. Add the ids of those that are children, or select by time.",
			human.List(suspects)))
	}
}

// mayBeChild rules out work outside any query, and merges and scheduled tasks, whose ids have "::".
func mayBeChild(id string) bool {
	return id != "" && !strings.Contains(id, "::") && !strings.HasPrefix(id, tracelog.OwnIDPrefix)
}
