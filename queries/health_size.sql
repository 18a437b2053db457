SELECT {{template "node"}} AS node, count() AS table_count, toUInt64(sum(ifNull(total_rows, 0))) AS row_count, toUInt64(sum(ifNull(total_bytes, 0))) AS byte_count,
    countIf(match(engine_full, ' TTL ')) AS expiring
FROM system.tables
WHERE database = {database:String} AND match(name, {tables:String})
