{{/* How many of its rows each replica sends. That shows limit and offset where a replica may not be asked for a plan. */ -}}
SELECT node, count() AS row_count, toUInt8(max(is_first)) AS has_first
FROM (
{{.Statement}}
)
GROUP BY node
