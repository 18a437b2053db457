{{/* Since when a node's log has rows, from the parts' metadata. */ -}}
SELECT count() AS row_count, toInt64(min({{.Trace.event_time}})) AS oldest
FROM {{template "trace_log" .}}
