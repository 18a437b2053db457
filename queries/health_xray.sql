{{/* Only a build with XRay has this table. */ -}}
SELECT {{template "node"}} AS node, count() AS present
FROM system.tables
WHERE database = 'system' AND name = 'instrumentation'
