{{/* Each row, as integers. */ -}}
SELECT cityHash64({{template "event_class" .}}) AS origin_hash, cityHash64({{.Trace.trace}}) AS stack_hash,
    cityHash64(toString({{.Trace.query_id}})) AS id_hash, toUInt64({{.Trace.thread_id}}) AS thread,
    toInt64({{template "time" .}}) AS at, toInt64({{.Trace.size}} + {{.Trace.increment}}) AS total, toUInt64({{.Trace.ptr}}) AS pointer,
    toUInt32({{.Trace.cpu_id}}) AS cpu, toUInt8(ifNull({{.Trace.entry_type}} = 'Exit', 0)) AS leaving,
    ifNull(toInt64({{.Trace.duration_nanoseconds}}), -1) AS duration
FROM {{template "trace_log" .}}
WHERE {{template "wanted" .}}
