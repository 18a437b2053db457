package server

import (
	"slices"
	"testing"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/export/follow"
	"github.com/chtrace/chtrace/internal/source/conn"
)

func TestSettingsThatAServerLacksAreNotSent(t *testing.T) {
	t.Parallel()
	f := &fakeServer{size: 2, lacksSettings: newerSettings}
	run(t, f.open(t, Options{}), byID)
	for _, s := range f.take() {
		for _, name := range newerSettings {
			if s.Pinned[name] != nil {
				t.Errorf("%s.sql sets %s", s.Name, name)
			}
		}
		if s.Name == "census" && s.Pinned["read_overflow_mode"] != throw {
			t.Errorf("census.sql sets only %v", s.Pinned)
		}
	}
}

func TestRowsThatDifferFromTheirCountAreNotTrusted(t *testing.T) {
	t.Parallel()
	for counted, want := range map[uint64]notice.Missing{1: notice.RowsUncounted, 2: "", 3: notice.RowsVanished} {
		f := &fakeServer{counted: counted}
		trace, _ := run(t, f.open(t, Options{}), byID)
		var got notice.Missing
		if i := slices.IndexFunc(trace.Notices, func(n chtrace.Notice) bool { return n.MissingData }); i >= 0 {
			got = notice.Missing(trace.Notices[i].Code)
		}
		if got != want {
			t.Errorf("2 rows came of %d: got the notice %q, want %q", counted, got, want)
		}
	}
}

func TestOnlyFiltersOnTablesThatAreReadMatter(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		filters, database, copyOfLog string
		want                         bool
	}{
		{`{'shop.orders':'tenant = 1'}`, "default", "", false},
		{`{'orders':'note != \'system.trace_log\''}`, "default", "", false},
		{`{'shop.orders':'1', 'system.query_log':'user = \'a\''}`, "default", "", true},
		{`{'trace_log':'0'}`, "system", "", true},
		{`{'logs.copy_1':'0'}`, "default", "copy", true},
	} {
		if got := filtersLogs(c.filters, c.database, c.copyOfLog); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestALimitThatStopsAStatementSuggestsAShorterRead(t *testing.T) {
	t.Parallel()
	g := &guard{connection: &fakeServer{}, own: settingValues{"max_execution_time": "5"}}
	err := g.explain(&conn.ServerError{Code: conn.Timeout, Message: "Timeout exceeded: elapsed 5.1 seconds, maximum: 5"})
	if !follow.IsCut(err) || !declined(err) || !ranOutOfTime(err) {
		t.Errorf("got %#v", err)
	}
}
