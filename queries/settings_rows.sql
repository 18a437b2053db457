{{/* Rows for settings_replica_paging.sql to count. They read no table, and compress to a few kilobytes. */ -}}
SELECT {{template "node"}} AS node, arrayJoin(range({probe_rows:UInt32})) = 0 AS is_first
