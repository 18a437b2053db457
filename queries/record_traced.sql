{{/* How many rows a node's trace_log holds of some queries.
     A date gets a day to spare, because the user's session_timezone may be ahead of the server's. */ -}}
{{define "recent_in_trace_log"}}{{.Trace.event_date}} + 1 >= toDate(toDateTime({from:UInt32}))
    AND {{.Trace.event_time}} >= toDateTime({from:UInt32})
{{- end -}}
{{define "recent_trace_log"}}{{.TraceSource.Table}}{{range .TraceSource.Parts}}
    {{- template "part" .}}{{if not .Table}} AND {{template "recent_in_trace_log" $}}{{end}}{{template "part_end" .}}
{{- end}}{{end -}}
SELECT {{template "row_node" .}} AS node, count() AS row_count
FROM {{template "recent_trace_log" .}}
WHERE {{template "recent_in_trace_log" .}} AND {{.Trace.query_id}} IN {ids:Array(String)}
