{{/* When a log's current table was made or last altered. The rows of its rotated tables are older. */ -}}
SELECT {{template "node"}} AS node, toInt64(metadata_modification_time) AS changed
FROM system.tables
WHERE database = 'system' AND name = {log:String}
