{{/* The schemas of the logs. A trace_log's build id is a literal in its definition. */ -}}
SELECT {{template "node"}} AS node, database, table, name, type, default_kind, default_expression
FROM system.columns
WHERE database IN ({database:String}, 'system')
    AND (database = {database:String} AND match(table, {tables:String}) OR database = 'system' AND match(table, {query_logs:String}))
