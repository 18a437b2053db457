{{/* How many rows of a supposed copy are in its original too, in the seconds that both cover. A sample bounds the memory. */ -}}
{{define "fingerprint"}}cityHash64(toUInt32({{.Trace.event_time}}), toString({{.Trace.trace_type}}), {{.Trace.query_id}},
    toUInt64({{.Trace.thread_id}}), {{.Trace.trace}}){{end -}}
{{define "in_common"}}{{template "selected" .}} AND has({nodes:Array(UInt64)}, {{template "node"}})
    AND toUInt32({{.Trace.event_time}}) BETWEEN arrayElement({common_first:Array(UInt32)}, indexOf({nodes:Array(UInt64)}, {{template "node"}}))
        AND arrayElement({common_last:Array(UInt32)}, indexOf({nodes:Array(UInt64)}, {{template "node"}}))
{{- end -}}
SELECT {{template "node"}} AS node, uniqExactIf(fingerprint, table_name = {copy:String}) AS compared,
    uniqExactIf(fingerprint, table_name = {original:String}) AS shared
FROM
(
    SELECT {{template "fingerprint" .}} AS fingerprint, {{.Trace.table}} AS table_name
    FROM {{template "trace_log" .}}
    WHERE {{template "in_common" .}} AND {{.Trace.table}} IN ({original:String}, {copy:String})
)
WHERE fingerprint IN (
    SELECT {{template "fingerprint" .}} AS sampled FROM {{template "trace_log" .}}
    WHERE {{template "in_common" .}} AND {{.Trace.table}} = {copy:String}
    ORDER BY sampled LIMIT 10000)
