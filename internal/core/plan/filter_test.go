package plan

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/request"
)

func TestFilterMatchesTypesInAnyLetterCase(t *testing.T) {
	t.Parallel()
	asked := []chtrace.Type{"cpu", "newer"}
	f := NewFilter(chtrace.Selection{Types: asked})
	if !f.Type(chtrace.CPU) || !f.Type("Newer") || f.Type(chtrace.Real) {
		t.Error("the wrong types are selected")
	}
	if first, selected := f.FirstType(); first != chtrace.CPU || !selected {
		t.Errorf("the first type is %q, %v", first, selected)
	}
	if got := f.TypesNotIn([]chtrace.Type{"NEWER"}); !slices.Equal(got, []chtrace.Type{chtrace.CPU}) {
		t.Errorf("the list lacks %q", got)
	}
	if asked[0] != "cpu" {
		t.Error("the caller's selection was changed")
	}
}

func TestChoiceReportsQueriesWithoutRows(t *testing.T) {
	t.Parallel()
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	logged := func(replica, id, initial string, start int64) *chtrace.Query {
		log := &chtrace.QueryLog{Text: "SELECT " + id, Start: at(start), End: at(start + 10)}
		return &chtrace.Query{Replica: &chtrace.Replica{Name: replica}, ID: id, InitialID: initial, Log: log}
	}
	queries := []*chtrace.Query{
		logged("one", "a", "a", 100),
		logged("two", "a-child", "a", 100),
		logged("one", "b", "b", 200),
		{Replica: &chtrace.Replica{Name: "one"}, ID: "unlogged"},
	}
	hasRows := func(q *chtrace.Query) bool { return q.ID == "a-child" || q.ID == "unlogged" }
	const details, requests = chtrace.QueryDetails, chtrace.Requests
	for _, c := range []struct {
		name string
		sel  chtrace.Selection
		want string
	}{
		{"no details", chtrace.Selection{QueryIDs: []string{"b"}}, ""},
		{"relatives of those with rows", chtrace.Selection{Detail: details}, "a a-child"},
		{"named", chtrace.Selection{Detail: details, QueryIDs: []string{"b"}}, "b"},
		{"found", chtrace.Selection{Detail: details, Match: regexp.MustCompile(`SELECT b`)}, "b"},
		{"the last", chtrace.Selection{Detail: details, Last: true}, "b"},
		{"all requests", chtrace.Selection{Detail: requests}, "a a-child b"},
		{"requests that ran in time or have rows", chtrace.Selection{Detail: requests, Until: at(50)}, "a a-child"},
		{"requests on a replica", chtrace.Selection{Detail: requests, Replicas: []string{"two"}}, "a-child"},
		{"requests without children", chtrace.Selection{Detail: requests, Children: chtrace.NoChildren}, "a b"},
	} {
		choice, err := NewFilter(c.sel).Choose(queries)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		var ids []string
		for _, q := range choice.Reported(hasRows) {
			ids = append(ids, q.ID)
		}
		if got := strings.Join(ids, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestFilterSelectsARequestIfAnyPartFits(t *testing.T) {
	t.Parallel()
	at := func(ns int64) time.Time { return time.Unix(0, ns) }
	req := &request.Request{ID: "abc", Roots: request.Link([]*request.Span{
		{ID: 1, Start: 100, End: 200, Place: &request.Place{Host: "app"}},
		{
			ID: 2, Parent: 1, Start: 110, End: 190, Place: &request.Place{Host: "db"},
			Attributes: []request.Attribute{{Key: request.QueryID, Value: "q"}},
		},
	})}
	for _, c := range []struct {
		name string
		sel  chtrace.Selection
		want bool
	}{
		{"its trace id in capitals", chtrace.Selection{QueryIDs: []string{"ABC"}}, true},
		{"a query of one span and the host of another", chtrace.Selection{QueryIDs: []string{"q"}, Replicas: []string{"app"}}, true},
		{"another id", chtrace.Selection{QueryIDs: []string{"other"}}, false},
		{"another host", chtrace.Selection{Replicas: []string{"other"}}, false},
		{"a window within it", chtrace.Selection{Since: at(120), Until: at(130)}, true},
		{"a window before it", chtrace.Selection{Until: at(99)}, false},
		{"a window after it", chtrace.Selection{Since: at(201)}, false},
	} {
		if got := NewFilter(c.sel).Request(req); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestFilterNamesWhatRequestsCannotBeSelectedBy(t *testing.T) {
	t.Parallel()
	for want, sel := range map[string]chtrace.Selection{
		"":               {QueryIDs: []string{"q"}},
		option.Last:      {Last: true},
		option.Match:     {Match: regexp.MustCompile(`x`)},
		option.QueryHash: {QueryHashes: []uint64{1}},
		option.Children:  {Children: chtrace.NoChildren},
		option.Thread:    {Threads: []uint64{1}},
	} {
		if got := NewFilter(sel).NotForRequests(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
