{{/* Which of some columns each table of a system log stores. */ -}}
SELECT {{template "node"}} AS node, table, name, type
FROM system.columns
WHERE database = 'system' AND match(table, {log_tables:String}) AND name IN {names:Array(String)} AND default_kind != 'ALIAS'
