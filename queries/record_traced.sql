{{/* How many rows a node's trace_log holds of some queries.
     A date gets a day to spare, because the user's session_timezone may be ahead of the server's. */ -}}
SELECT {{template "row_node" .}} AS node, count() AS row_count
FROM {{template "trace_log" .}}
WHERE {{.Trace.event_date}} + 1 >= toDate(toDateTime({from:UInt32}))
    AND {{.Trace.event_time}} >= toDateTime({from:UInt32}) AND {{.Trace.query_id}} IN {ids:Array(String)}
