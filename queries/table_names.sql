{{/* The id of a merge or a mutation begins with its table's UUID. */ -}}
SELECT toString(uuid) AS id, concat(database, '.', name) AS table_name
FROM system.tables
WHERE toString(uuid) IN {uuids:Array(String)}
