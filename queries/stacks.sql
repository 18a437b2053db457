{{/* Each distinct stack, once. */ -}}
SELECT cityHash64({{.Trace.trace}}) AS stack_hash, CAST({{.Trace.trace}}, 'Array(UInt64)') AS addresses
FROM {{template "trace_log"}}
WHERE {{template "wanted" .}}
LIMIT 1 BY stack_hash
