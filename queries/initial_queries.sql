{{/* The initial queries that fit a pattern or some hashes, or the last of them. */ -}}
SELECT {{.Log.query_id}} AS id, toUnixTimestamp64Micro(max({{.Log.event_time_microseconds}})) AS latest
FROM {{template "query_log" .}}
WHERE {{template "logged" .}} AND {{.Log.is_initial_query}} AND NOT {{template "own" .}}
    AND {{.Log.query_start_time}} <= toDateTime({last_second:UInt32})
    {{- if .Match}}
    AND match({{.Log.query}}, {match:String})
    {{- end}}
    {{- if .Hashes}}
    AND {{.Log.normalized_query_hash}} IN {hashes:Array(UInt64)}
    {{- end}}
    {{- if .Last}}
    AND {{.Log.user}} = {user:String} AND toString({{.Log.type}}) != 'QueryStart'
    {{- end}}
GROUP BY id
HAVING max({{.Log.event_time}}) >= toDateTime({first_second:UInt32}) OR min(toString({{.Log.type}}) = 'QueryStart')
{{- if .Last}}
ORDER BY latest DESC
LIMIT 1
{{- end}}
