{{/* How much of a query and its children a node's query_log holds, and how far that log has got.
     A date gets a day to spare, because the user's session_timezone may be ahead of the server's. */ -}}
{{define "recent_in_query_log"}}{{.Log.event_date}} + 1 >= toDate(toDateTime({from:UInt32}))
    AND {{.Log.event_time}} >= toDateTime({from:UInt32})
{{- end -}}
{{define "recent_query_log"}}{{.LogSource.Table}}{{range .LogSource.Parts}}
    {{- template "part" .}}{{if not .Table}} AND {{template "recent_in_query_log" $}}{{end}}{{template "part_end" .}}
{{- end}}{{end -}}
WITH {{.Log.query_id}} = {id:String} OR {{.Log.initial_query_id}} = {id:String} AS related,
    toUnixTimestamp64Micro({{.Log.event_time_microseconds}}) AS at,
    at >= arrayElement({began:Array(Int64)}, indexOf({nodes:Array(UInt64)}, {{template "node"}})) AS recent,
    toString({{.Log.type}}) = 'QueryStart' AS starting
SELECT {{template "node"}} AS node, countIf(related AND recent AND starting) AS starts, countIf(related AND recent AND NOT starting) AS ends,
    countIf(related AND NOT recent) AS earlier,
    toInt32(maxIf({{.Log.exception_code}}, {{.Log.query_id}} = {id:String} AND recent)) AS error_code,
    groupUniqArrayIf(toString({{.Log.query_id}}), related AND recent) AS ids, max(at) AS newest
FROM {{template "recent_query_log" .}}
WHERE {{template "recent_in_query_log" .}}
