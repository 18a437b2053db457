{{/* How many rows a node's trace_log holds of some queries. */ -}}
SELECT {{template "row_node" .}} AS node, count() AS row_count
FROM {{template "trace_log" .}}
WHERE {{.Trace.event_date}} >= toDate(toDateTime({from:UInt32}))
    AND {{.Trace.event_time}} >= toDateTime({from:UInt32}) AND {{.Trace.query_id}} IN {ids:Array(String)}
