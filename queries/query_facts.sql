{{/* What query_log knows of some queries and their children or, without ids, of every query that has selected rows. */ -}}
WITH toString({{.Log.type}}) IN ('QueryStart', '1') AS starting,
    {{.Log.Settings}}['query_profiler_real_time_period_ns'] AS real_setting,
    {{.Log.Settings}}['query_profiler_cpu_time_period_ns'] AS cpu_setting
SELECT {{template "node"}} AS node, {{.Log.query_id}} AS id, {{.Log.initial_query_id}} AS initial_id,
    toUInt8(min({{.Log.is_initial_query}})) AS initial, toUInt8(max({{template "own" .}})) AS own,
    toInt64(min(if({{.Log.query_start_time}} = 0, {{.Log.event_time}}, {{.Log.query_start_time}}))) AS first, toInt64(max({{.Log.event_time}})) AS last,
    countIf(starting) AS starts, countIf(NOT starting) AS ends,
    toUInt8(max(notEmpty({{.Log.Settings}}))) AS has_settings,
    argMax(real_setting, {{.Log.event_time_microseconds}}) AS real_period, argMax(cpu_setting, {{.Log.event_time_microseconds}}) AS cpu_period,
    toUInt8(min((real_setting, cpu_setting)) != max((real_setting, cpu_setting))) AS periods_differ
FROM {{template "query_log"}}
WHERE {{template "logged" .}}
    {{- if .Family}}
    AND ({{.Log.query_id}} IN {family:Array(String)} OR {{.Log.initial_query_id}} IN {family:Array(String)})
    {{- else if not .Everything}}
    AND {{.Log.query_id}} IN (SELECT {{.Trace.query_id}} FROM {{template "trace_log"}} WHERE {{template "selected" .}})
    {{- end}}
GROUP BY id, initial_id
