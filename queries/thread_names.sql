{{/* Instrumentation rows have no thread name, so rows of every type are asked. */ -}}
SELECT cityHash64({{template "build" .}}) AS build_hash, toUInt64({{.Trace.thread_id}}) AS thread,
    toString({{.Trace.thread_name}}) AS name, toInt64(max({{template "time" .}})) AS last
FROM {{template "trace_log" .}}
WHERE {{template "counted" .}} AND {{.Trace.thread_name}} != ''
GROUP BY build_hash, thread, name
