{{/* The selected rows, and how many of them have names. */ -}}
SELECT {{template "row_node" .}} AS node, count() AS row_count, countIf(name_count > 0) AS named
FROM (SELECT {{.Trace.symbol_count}} AS name_count FROM {{template "trace_log" .}} WHERE {{template "selected" .}} LIMIT 10000)
