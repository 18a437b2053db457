{{/* Since when a node's log has rows, from the parts' metadata. */ -}}
{{define "whole_trace_log"}}{{.TraceSource.Table}}{{range .TraceSource.Parts}}
    {{- template "part" .}}{{template "part_end" .}}
{{- end}}{{end -}}
SELECT count() AS row_count, toInt64(min({{.Trace.event_time}})) AS oldest
FROM {{template "whole_trace_log" .}}
