{{/* Adds one row to another statement's, to show that this node answered. Only in that row is the first column not 0. */ -}}
SELECT toUInt64(0) AS signature, * FROM (
{{.Statement}}
)
UNION ALL
SELECT {{template "node"}}, * APPLY any FROM (SELECT * FROM (
{{.Statement}}
) LIMIT 0)
