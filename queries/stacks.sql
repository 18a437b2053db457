{{/* Each distinct stack, once. It goes as text, because the driver reads an array by reflection, element by element. */ -}}
SELECT stack_hash, arrayStringConcat(arrayMap(address -> toString(address), addresses), ' ') AS list
FROM
(
    SELECT cityHash64({{.Trace.trace}}) AS stack_hash, CAST({{.Trace.trace}}, 'Array(UInt64)') AS addresses
    FROM {{template "trace_log" .}}
    WHERE {{template "wanted" .}}
    LIMIT 1 BY stack_hash
)
