//go:build slow

package cli

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

var (
	settingsSeed  = flag.Uint64("settings-seed", 1, "the seed of TestSlowSettingsSweep")
	settingsCases = flag.Int("settings-cases", 24, "the number of cases in TestSlowSettingsSweep")
	settingsRows  = flag.Int("settings-rows", 3000, "the queries of TestSlowSettingsOnALargeLog")
)

// sweptProfiles has every result setting, with limits that are reached and limits that are not, and some settings that should not matter.
var sweptProfiles = []settingsProfile{
	limitProfile, offsetProfile, extremesProfile, cacheProfile, groupsProfile, readProfile,
	{settings: "limit=1"},
	{settings: "limit=100000", harmless: true},
	{settings: "use_query_cache=1&query_cache_nondeterministic_function_handling=save&query_cache_system_table_handling=save", harmless: true},
	{settings: "additional_result_filter=rand() % 50 != 0"},
	{settings: "additional_result_filter=tenant = 1"},
	{settings: "additional_table_filters={'system.trace_log':'thread_id != 1','system.query_log':'cityHash64(query_id) % 2'}"},
	{settings: "additional_table_filters={'system.one':'0','system.settings':'changed'}"},
	{settings: "additional_table_filters={'shop.orders':'tenant = 1'}", harmless: true},
	{settings: "parallel_replica_offset=1&parallel_replicas_count=2"},
	{settings: "aggregate_functions_null_for_empty=1"},
	{settings: "empty_result_for_aggregation_by_empty_set=1", harmless: true},
	{settings: "group_by_overflow_mode=any&max_rows_to_group_by=100&max_block_size=32", limit: "max_rows_to_group_by"},
	{settings: "timeout_overflow_mode=break&max_execution_time=0.02&max_block_size=1", limit: "max_execution_time"},
	breaksAt("read_overflow_mode", "max_bytes_to_read", 20000),
	breaksAt("read_overflow_mode_leaf", "max_rows_to_read_leaf", 200),
	breaksAt("read_overflow_mode_leaf", "max_bytes_to_read_leaf", 20000),
	breaksAt("result_overflow_mode", "max_result_rows", 200),
	breaksAt("result_overflow_mode", "max_result_bytes", 30000),
	breaksAt("set_overflow_mode", "max_rows_in_set", 100),
	breaksAt("set_overflow_mode", "max_bytes_in_set", 5000),
	breaksAt("sort_overflow_mode", "max_rows_to_sort", 1),
	breaksAt("distinct_overflow_mode", "max_rows_in_distinct", 1),
	breaksAt("join_overflow_mode", "max_rows_in_join", 1),
	breaksAt("transfer_overflow_mode", "max_rows_to_transfer", 1),
	wouldBreakAt("read_overflow_mode", "max_bytes_to_read"),
	wouldBreakAt("result_overflow_mode", "max_result_bytes"),
	wouldBreakAt("group_by_overflow_mode", "max_rows_to_group_by"),
	wouldBreakAt("set_overflow_mode", "max_rows_in_set"),
	wouldBreakAt("timeout_overflow_mode_leaf", "max_execution_time_leaf"),
	{settings: "session_timezone=Pacific/Kiritimati", harmless: true},
	{settings: "final=1&group_by_use_nulls=1&join_use_nulls=1&transform_null_in=1&totals_mode=before_having&union_default_mode=DISTINCT", harmless: true},
	{settings: "prefer_column_name_to_alias=1", harmless: true},
}

func TestSlowSettingsSweep(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*settingsSeed, 0))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var cases []settingsCase
	order := random.Perm(len(sweptProfiles))
	for i := range *settingsCases {
		c := settingsCase{
			settingsProfile: sweptProfiles[order[i%len(order)]],
			freedom:         freedom(pick("writable", "readonly2", "changeable", "dsn", "const", "readonly1", "readonly1", "readonly1")),
			via:             pick("native", "native", "http", "proxy"),
			command:         pick(slices.Sorted(maps.Keys(readCommands))...),
			cluster:         pick("", "", "", "", "default", "own"),
		}
		// A replica takes only some of the overrides from a connection that is read-only.
		if c.cluster == "own" && (c.freedom == ownChoice || c.freedom == changeable) {
			c.freedom = writable
		}
		if c.cluster == "own" && c.first() == "result_overflow_mode" {
			c.harmless = false
		}
		cases = append(cases, c)
	}
	checkSettingsCases(t, 2, 300, cases)
}

func TestSlowSettingsOfTheClustersOwnUser(t *testing.T) {
	t.Parallel()
	checkSettingsCases(t, 2, 300, []settingsCase{
		{limitProfile, writable, "native", "top", "own"},
		{limitProfile, readOnly1, "native", "top", "own"},
		{settingsProfile{settings: "limit=1"}, readOnly1, "native", "top", "own"},
		{offsetProfile, readOnly1, "http", "top", "own"},
		{groupsProfile, readOnly1, "http", "top", "own"},
		{settingsProfile{settings: "limit=100000", harmless: true}, readOnly1, "native", "top", "default"},
	})
}

// Neither a statement nor its subquery reaches these limits alone, so the server's figures must include both.
func TestSlowSettingsLimitASubqueryTogetherWithItsStatement(t *testing.T) {
	t.Parallel()
	checkSettingsCases(t, 1, 300, []settingsCase{
		{breaksAt("read_overflow_mode", "max_rows_to_read", 450), readOnly1, "native", "top", ""},
		{breaksAt("read_overflow_mode", "max_rows_to_read", 450), readOnly1, "http", "top", ""},
		{breaksAt("read_overflow_mode", "max_rows_to_read", 900), readOnly1, "native", "summary", ""},
	})
}

// With -settings-rows 90000, these limits meet a log of many blocks.
func TestSlowSettingsOnALargeLog(t *testing.T) {
	t.Parallel()
	var cases []settingsCase
	for _, freedom := range []freedom{writable, readOnly1} {
		for _, c := range []settingsCase{
			{settingsProfile: settingsProfile{settings: "limit=1000"}, command: "top"},
			{settingsProfile: settingsProfile{settings: "limit=1000"}, command: "summary"},
			{settingsProfile: settingsProfile{settings: "group_by_overflow_mode=break&max_rows_to_group_by=1000", limit: "max_rows_to_group_by"}, command: "top"},
			{settingsProfile: settingsProfile{settings: "read_overflow_mode=break&max_rows_to_read=" + fmt.Sprint(*settingsRows*5/9), limit: "max_rows_to_read"}, command: "summary"},
			{settingsProfile: extremesProfile, command: "top"},
		} {
			c.freedom = freedom
			c.via = "native"
			cases = append(cases, c)
		}
	}
	checkSettingsCases(t, 1, *settingsRows, cases)
}
