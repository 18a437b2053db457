package cli

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
)

type listedQuery struct {
	ID, Kind, User, Text, Shape string
	Hash                        string `json:"query_hash"`
	Count, Children             int
	Samples                     map[string]int64
	Replicas, Tables            []string
}

type queryListing struct{ Queries, Background []listedQuery }

func listedQueries(t *testing.T, args ...string) (list queryListing) {
	t.Helper()
	if err := json.Unmarshal([]byte(mustRun(t, append([]string{"queries", "--format", "json"}, args...)...).stdout), &list); err != nil {
		t.Fatal(err)
	}
	return list
}

func TestQueriesOfAFileAreSortedAndLimited(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"demo-sort:946 demo-insert:868 demo-join:630 demo-topurl:203 demo-uniq:118": nil,
		"demo-sort:946 demo-join:630": {"--sort", "time", "--limit", "2"},
		"demo-insert:868":             {"--sort", "duration", "--limit", "1"},
	} {
		list := listedQueries(t, append(args, "-i", "../../../testdata/named.tsv.zst")...)
		var got []string
		for _, q := range list.Queries {
			got = append(got, fmt.Sprint(q.ID, ":", q.Samples["CPU"]))
		}
		if strings.Join(got, " ") != want || len(list.Background) != 1 || list.Background[0].Kind != "merge" || list.Background[0].Samples["CPU"] != 408 {
			t.Errorf("%q: got %v and %+v", args, got, list.Background)
		}
	}
}

func TestQueriesOfACluster(t *testing.T) {
	t.Parallel()
	first, second := borrowNodes(t)
	child := distributed(t, first, second, "listed-parent", nil)
	first.QueryWith(t, "SELECT 'a\x1b[2J' AS listed", url.Values{"query_id": {"listed-1"}})
	first.QueryWith(t, "SELECT 'b' AS listed", url.Values{"query_id": {"listed-2"}})
	const table = "6f1c2a90-0000-4000-8000-000000000001"
	insertSamples(t, first, samples{id: "listed-parent", count: 1}, samples{id: "listed-1", count: 3}, samples{id: "listed-2", count: 2},
		samples{id: table + "::all_1_2_1", count: 5}, samples{id: table + "::all_1_4_2", count: 6}, samples{id: "db.t::all_1_1_0_2", count: 3},
		samples{id: "BgSchPool::" + table, count: 2}, samples{count: 1})
	insertSamples(t, second, samples{id: child, count: 4}, samples{id: child, count: 7, typ: "Real"})

	lines := func(entries []listedQuery) (all []string) {
		for _, q := range entries {
			all = append(all, fmt.Sprint(q.Kind, " ", q.Count, q.Children, q.Samples, len(q.Replicas)))
		}
		return all
	}
	list := listedQueries(t, "--dsn", first.DSN())
	for _, tt := range []struct{ got, want []string }{
		{lines(list.Queries), []string{"Select 1 1 map[CPU:5 Real:7] 2", "Select 1 0 map[CPU:3] 1", "Select 1 0 map[CPU:2] 1"}},
		{lines(listedQueries(t, "--dsn", first.DSN(), "--by", "shape", "--sort", "count").Queries), []string{"Select 2 0 map[CPU:5] 1", "Select 1 1 map[CPU:5 Real:7] 2"}},
		{lines(list.Background), []string{"merge 2 0 map[CPU:11] 1", "mutation 1 0 map[CPU:3] 1", "BgSchPool 1 0 map[CPU:2] 1", "no query 1 0 map[CPU:1] 1"}},
	} {
		if !slices.Equal(tt.got, tt.want) {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
	if got := mustRun(t, "queries", "--dsn", first.DSN()).stdout; strings.Contains(got, "\x1b") || !strings.Contains(got, "AS spread FROM") || !strings.Contains(got, "db.t") {
		t.Errorf("got\n%s", got)
	}
}
