-- session.sql
SELECT currentUser(), currentDatabase(), now64(6), toUInt8(getSetting('allow_introspection_functions')), toUInt8(getSetting('log_query_settings')),
    toUInt8(getSetting('readonly')), toUInt8(getSetting('skip_unavailable_shards'));

-- nodes.sql
SELECT cityHash64(hostName(), tcpPort()) AS node, hostName() AS host, tcpPort() AS port;

-- clusters.sql
SELECT cluster, host_name, port, is_local
FROM system.clusters
ORDER BY cluster, shard_num, replica_num;

-- nodes.sql
--   {cluster} = default
--   SETTINGS skip_unavailable_shards = 1
SELECT toUInt32(_shard_num), toUInt32(shardCount()), * FROM clusterAllReplicas({cluster:String}, view(
SELECT cityHash64(hostName(), tcpPort()) AS node, hostName() AS host, tcpPort() AS port
));

-- flush.sql
SYSTEM FLUSH LOGS trace_log, query_log;

-- columns.sql
--   {cluster} = default
--   {database} = system
--   {query_logs} = ^(query_log(_[0-9]+)?)$
--   {tables} = ^(trace_log(_[0-9]+)?)$
--   SETTINGS skip_unavailable_shards = 1
SELECT * FROM clusterAllReplicas({cluster:String}, view(
SELECT toUInt64(0) AS signature, * FROM (
SELECT cityHash64(hostName(), tcpPort()) AS node, database, table, name, type, default_kind, default_expression
FROM system.columns
WHERE database IN ({database:String}, 'system')
    AND (database = {database:String} AND match(table, {tables:String}) OR database = 'system' AND match(table, {query_logs:String}))
)
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), * APPLY any FROM (SELECT * FROM (
SELECT cityHash64(hostName(), tcpPort()) AS node, database, table, name, type, default_kind, default_expression
FROM system.columns
WHERE database IN ({database:String}, 'system')
    AND (database = {database:String} AND match(table, {tables:String}) OR database = 'system' AND match(table, {query_logs:String}))
) LIMIT 0)
));

-- query_facts.sql
--   {cluster} = default
--   {family} = ['q']
--   {first_log_day} = 0
--   {last_log_day} = 65534
--   {own_client} = chtrace/read
--   {own_prefix} = chtrace-read-
--   {query_logs} = ^(query_log(_[0-9]+)?|one)$
--   SETTINGS skip_unavailable_shards = 1
SELECT * FROM clusterAllReplicas({cluster:String}, view(
SELECT toUInt64(0) AS signature, * FROM (
WITH toString(tupleElement(tuple(COLUMNS('^type$'), materialize('')), 1)) IN ('QueryStart', '1') AS starting,
    (tupleElement(tuple(COLUMNS('^event_time_microseconds$'), materialize(toDateTime64(0, 6))), 1), NOT starting) AS latest,
    tupleElement(tuple(COLUMNS('^Settings$'), materialize(map('', ''))), 1) AS changed, tupleElement(tuple(COLUMNS('^ProfileEvents$'), materialize(map('', toUInt64(0)))), 1) AS counters,
    [changed['query_profiler_real_time_period_ns'], changed['query_profiler_cpu_time_period_ns'], changed['memory_profiler_sample_probability']] AS rates
SELECT cityHash64(hostName(), tcpPort()) AS node, tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) AS id, tupleElement(tuple(COLUMNS('^initial_query_id$'), materialize('')), 1) AS initial_id,
    toUInt8(min(tupleElement(tuple(COLUMNS('^is_initial_query$'), materialize(toUInt8(0))), 1))) AS initial, toUInt8(max((startsWith(tupleElement(tuple(COLUMNS('^initial_query_id$'), materialize('')), 1), {own_prefix:String})
    OR startsWith(tupleElement(tuple(COLUMNS('^client_name$'), materialize('')), 1), {own_client:String}) OR startsWith(tupleElement(tuple(COLUMNS('^http_user_agent$'), materialize('')), 1), {own_client:String})))) AS own,
    toInt64(min(if(tupleElement(tuple(COLUMNS('^query_start_time$'), materialize(toDateTime(0))), 1) = 0, tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1), tupleElement(tuple(COLUMNS('^query_start_time$'), materialize(toDateTime(0))), 1)))) AS first, toInt64(max(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1))) AS last,
    countIf(starting) AS starts, countIf(NOT starting) AS ends,
    toUInt8(max(notEmpty(changed))) AS has_settings, CAST(argMax(rates, latest), 'Array(String)') AS latest_rates, toUInt8(min(rates) != max(rates)) AS rates_differ,
    toInt64(sum(counters['QueryProfilerSignalOverruns'] + counters['QueryProfilerConcurrencyOverruns'] + counters['QueryProfilerErrors'])) AS lost,
    toInt64(sum(counters['UserTimeMicroseconds'] + counters['SystemTimeMicroseconds'])) AS cpu_time,
    toUnixTimestamp64Micro(argMax(tupleElement(tuple(COLUMNS('^query_start_time_microseconds$'), materialize(toDateTime64(0, 6))), 1), latest)) AS started,
    toUnixTimestamp64Micro(argMax(tupleElement(tuple(COLUMNS('^event_time_microseconds$'), materialize(toDateTime64(0, 6))), 1), latest)) AS ended,
    toInt64(argMax(tupleElement(tuple(COLUMNS('^memory_usage$'), materialize(toUInt64(0))), 1), latest)) AS peak
FROM merge('system', {query_logs:String})
WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_log_day:UInt16}) AND toDate({last_log_day:UInt16})
    AND (tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {family:Array(String)} OR tupleElement(tuple(COLUMNS('^initial_query_id$'), materialize('')), 1) IN {family:Array(String)})
GROUP BY id, initial_id
)
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), * APPLY any FROM (SELECT * FROM (
WITH toString(tupleElement(tuple(COLUMNS('^type$'), materialize('')), 1)) IN ('QueryStart', '1') AS starting,
    (tupleElement(tuple(COLUMNS('^event_time_microseconds$'), materialize(toDateTime64(0, 6))), 1), NOT starting) AS latest,
    tupleElement(tuple(COLUMNS('^Settings$'), materialize(map('', ''))), 1) AS changed, tupleElement(tuple(COLUMNS('^ProfileEvents$'), materialize(map('', toUInt64(0)))), 1) AS counters,
    [changed['query_profiler_real_time_period_ns'], changed['query_profiler_cpu_time_period_ns'], changed['memory_profiler_sample_probability']] AS rates
SELECT cityHash64(hostName(), tcpPort()) AS node, tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) AS id, tupleElement(tuple(COLUMNS('^initial_query_id$'), materialize('')), 1) AS initial_id,
    toUInt8(min(tupleElement(tuple(COLUMNS('^is_initial_query$'), materialize(toUInt8(0))), 1))) AS initial, toUInt8(max((startsWith(tupleElement(tuple(COLUMNS('^initial_query_id$'), materialize('')), 1), {own_prefix:String})
    OR startsWith(tupleElement(tuple(COLUMNS('^client_name$'), materialize('')), 1), {own_client:String}) OR startsWith(tupleElement(tuple(COLUMNS('^http_user_agent$'), materialize('')), 1), {own_client:String})))) AS own,
    toInt64(min(if(tupleElement(tuple(COLUMNS('^query_start_time$'), materialize(toDateTime(0))), 1) = 0, tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1), tupleElement(tuple(COLUMNS('^query_start_time$'), materialize(toDateTime(0))), 1)))) AS first, toInt64(max(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1))) AS last,
    countIf(starting) AS starts, countIf(NOT starting) AS ends,
    toUInt8(max(notEmpty(changed))) AS has_settings, CAST(argMax(rates, latest), 'Array(String)') AS latest_rates, toUInt8(min(rates) != max(rates)) AS rates_differ,
    toInt64(sum(counters['QueryProfilerSignalOverruns'] + counters['QueryProfilerConcurrencyOverruns'] + counters['QueryProfilerErrors'])) AS lost,
    toInt64(sum(counters['UserTimeMicroseconds'] + counters['SystemTimeMicroseconds'])) AS cpu_time,
    toUnixTimestamp64Micro(argMax(tupleElement(tuple(COLUMNS('^query_start_time_microseconds$'), materialize(toDateTime64(0, 6))), 1), latest)) AS started,
    toUnixTimestamp64Micro(argMax(tupleElement(tuple(COLUMNS('^event_time_microseconds$'), materialize(toDateTime64(0, 6))), 1), latest)) AS ended,
    toInt64(argMax(tupleElement(tuple(COLUMNS('^memory_usage$'), materialize(toUInt64(0))), 1), latest)) AS peak
FROM merge('system', {query_logs:String})
WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_log_day:UInt16}) AND toDate({last_log_day:UInt16})
    AND (tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {family:Array(String)} OR tupleElement(tuple(COLUMNS('^initial_query_id$'), materialize('')), 1) IN {family:Array(String)})
GROUP BY id, initial_id
) LIMIT 0)
));

-- flush.sql
SYSTEM FLUSH LOGS ON CLUSTER 'default' trace_log, query_log, opentelemetry_span_log, query_metric_log;

-- columns.sql
--   {cluster} = default
--   {database} = system
--   {query_logs} = ^(query_log(_[0-9]+)?)$
--   {tables} = ^(trace_log(_[0-9]+)?)$
--   SETTINGS skip_unavailable_shards = 1
-- The text is as above.

-- query_facts.sql
--   {cluster} = default
--   {family} = ['q']
--   {first_log_day} = 0
--   {last_log_day} = 65534
--   {own_client} = chtrace/read
--   {own_prefix} = chtrace-read-
--   {query_logs} = ^(query_log(_[0-9]+)?|one)$
--   SETTINGS skip_unavailable_shards = 1
-- The text is as above.

-- census.sql
--   {cluster} = default
--   {database} = system
--   {first_day} = 10956
--   {first_second} = 0
--   {ids} = ['child-on-db2','child-on-db3','q']
--   {last_day} = 10957
--   {last_second} = 4294967295
--   {tables} = ^(trace_log(_[0-9]+)?|one)$
--   SETTINGS skip_unavailable_shards = 1
SELECT * FROM clusterAllReplicas({cluster:String}, view(
SELECT toUInt64(0) AS signature, * FROM (
SELECT cityHash64(hostName(), tcpPort()) AS node,
    cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1)) AS build_hash, cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) AS origin_hash,
    toString(tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1)) AS id, cityHash64(id) AS id_hash,
    toString(any(_table)) AS table_name, toString(any(tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1))) AS host, toUInt32(any(tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1))) AS revision_number,
    toString(any(tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1))) AS build, any(toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1))) AS type_name,
    '' AS context, '' AS event_name,
    '' AS function, '' AS handler_name,
    count() AS row_count, toUInt64(min(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS first_row, toUInt64(max(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS last_row,
    toUInt16(min(tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1))) AS min_day, toUInt16(max(tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1))) AS max_day,
    toUInt32(min(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1))) AS min_second, toUInt32(max(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1))) AS max_second
FROM merge({database:String}, {tables:String})
WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
GROUP BY build_hash, origin_hash, id
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), 0, 0, '', 0, '', '', 0, '', '', '', '', '', '', 0, 0, 0, 0, 0, 0, 0
)
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), * APPLY any FROM (SELECT * FROM (
SELECT cityHash64(hostName(), tcpPort()) AS node,
    cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1)) AS build_hash, cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) AS origin_hash,
    toString(tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1)) AS id, cityHash64(id) AS id_hash,
    toString(any(_table)) AS table_name, toString(any(tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1))) AS host, toUInt32(any(tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1))) AS revision_number,
    toString(any(tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1))) AS build, any(toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1))) AS type_name,
    '' AS context, '' AS event_name,
    '' AS function, '' AS handler_name,
    count() AS row_count, toUInt64(min(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS first_row, toUInt64(max(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS last_row,
    toUInt16(min(tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1))) AS min_day, toUInt16(max(tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1))) AS max_day,
    toUInt32(min(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1))) AS min_second, toUInt32(max(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1))) AS max_second
FROM merge({database:String}, {tables:String})
WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
GROUP BY build_hash, origin_hash, id
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), 0, 0, '', 0, '', '', 0, '', '', '', '', '', '', 0, 0, 0, 0, 0, 0, 0
) LIMIT 0)
));

-- counts.sql
--   {apart} = [8]
--   {cluster} = default
--   {database} = system
--   {first_day} = 10956
--   {first_second} = 946684790
--   {ids} = ['child-on-db2','child-on-db3','q']
--   {last_day} = 10956
--   {last_rows} = [946684790000000000,946684790000000000,946684790000000000]
--   {last_second} = 946684790
--   {nodes} = [1,2,3]
--   {tables} = ^(trace_log(_[0-9]+)?|one)$
--   {types} = ['CPU']
--   SETTINGS skip_unavailable_shards = 1
SELECT * FROM clusterAllReplicas({cluster:String}, view(
SELECT toUInt64(0) AS signature, * FROM (
SELECT cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) AS origin_hash, cityHash64(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1)) AS stack_hash,
    if(cityHash64(toString(tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1))) IN {apart:Array(UInt64)}, cityHash64(toString(tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1))), 0) AS id_hash,
    toUInt64(0) AS thread,
    count() AS row_count,
    toInt64(0) AS total,
    toInt64(min(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS first, toInt64(max(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS last
FROM merge({database:String}, {tables:String})
WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
    AND if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000) <= arrayElement({last_rows:Array(UInt64)}, indexOf({nodes:Array(UInt64)}, cityHash64(hostName(), tcpPort())))
    AND toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) IN {types:Array(String)}
GROUP BY origin_hash, stack_hash, id_hash, thread
)
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), * APPLY any FROM (SELECT * FROM (
SELECT cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) AS origin_hash, cityHash64(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1)) AS stack_hash,
    if(cityHash64(toString(tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1))) IN {apart:Array(UInt64)}, cityHash64(toString(tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1))), 0) AS id_hash,
    toUInt64(0) AS thread,
    count() AS row_count,
    toInt64(0) AS total,
    toInt64(min(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS first, toInt64(max(if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000))) AS last
FROM merge({database:String}, {tables:String})
WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
    AND if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000) <= arrayElement({last_rows:Array(UInt64)}, indexOf({nodes:Array(UInt64)}, cityHash64(hostName(), tcpPort())))
    AND toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) IN {types:Array(String)}
GROUP BY origin_hash, stack_hash, id_hash, thread
) LIMIT 0)
));

-- names.sql
--   {cluster} = default
--   {database} = system
--   {first_day} = 10956
--   {first_second} = 946684790
--   {ids} = ['child-on-db2','child-on-db3','q']
--   {last_day} = 10956
--   {last_rows} = [946684790000000000,946684790000000000,946684790000000000]
--   {last_second} = 946684790
--   {nodes} = [1,2,3]
--   {tables} = ^(trace_log(_[0-9]+)?|one)$
--   {types} = ['CPU']
--   SETTINGS skip_unavailable_shards = 1
SELECT * FROM clusterAllReplicas({cluster:String}, view(
SELECT toUInt64(0) AS signature, * FROM (
SELECT build_hash, stack_hash, toUInt64(address) AS frame, toString(symbol) AS name, toString(line) AS place
FROM
(
    SELECT build_hash, stack_hash, address, symbol, line
    FROM
    (
        SELECT cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1)) AS build_hash, cityHash64(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1)) AS stack_hash,
            tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1) AS addresses, COLUMNS('^(symbols|lines)$')
        FROM merge({database:String}, {tables:String})
        WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
    AND if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000) <= arrayElement({last_rows:Array(UInt64)}, indexOf({nodes:Array(UInt64)}, cityHash64(hostName(), tcpPort())))
    AND toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) IN {types:Array(String)}
        LIMIT 1 BY build_hash, stack_hash
    )
    ARRAY JOIN addresses AS address, arrayResize(tupleElement(tuple(COLUMNS('^symbols$'), materialize(emptyArrayString())), 1), length(addresses)) AS symbol, arrayResize(tupleElement(tuple(COLUMNS('^lines$'), materialize(emptyArrayString())), 1), length(addresses)) AS line
    LIMIT 1 BY build_hash, address, cityHash64(symbol)
)
WHERE name != '' OR place != ''
)
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), * APPLY any FROM (SELECT * FROM (
SELECT build_hash, stack_hash, toUInt64(address) AS frame, toString(symbol) AS name, toString(line) AS place
FROM
(
    SELECT build_hash, stack_hash, address, symbol, line
    FROM
    (
        SELECT cityHash64(cityHash64(hostName(), tcpPort()), _table, tupleElement(tuple(COLUMNS('^hostname$'), materialize('')), 1), tupleElement(tuple(COLUMNS('^revision$'), materialize(toUInt32(0))), 1), tupleElement(tuple(COLUMNS('^build_id$'), materialize('')), 1)) AS build_hash, cityHash64(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1)) AS stack_hash,
            tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1) AS addresses, COLUMNS('^(symbols|lines)$')
        FROM merge({database:String}, {tables:String})
        WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
    AND if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000) <= arrayElement({last_rows:Array(UInt64)}, indexOf({nodes:Array(UInt64)}, cityHash64(hostName(), tcpPort())))
    AND toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) IN {types:Array(String)}
        LIMIT 1 BY build_hash, stack_hash
    )
    ARRAY JOIN addresses AS address, arrayResize(tupleElement(tuple(COLUMNS('^symbols$'), materialize(emptyArrayString())), 1), length(addresses)) AS symbol, arrayResize(tupleElement(tuple(COLUMNS('^lines$'), materialize(emptyArrayString())), 1), length(addresses)) AS line
    LIMIT 1 BY build_hash, address, cityHash64(symbol)
)
WHERE name != '' OR place != ''
) LIMIT 0)
));

-- stacks.sql
--   {cluster} = default
--   {database} = system
--   {first_day} = 10956
--   {first_second} = 946684790
--   {ids} = ['child-on-db2','child-on-db3','q']
--   {last_day} = 10956
--   {last_rows} = [946684790000000000,946684790000000000,946684790000000000]
--   {last_second} = 946684790
--   {nodes} = [1,2,3]
--   {tables} = ^(trace_log(_[0-9]+)?|one)$
--   {types} = ['CPU']
--   SETTINGS skip_unavailable_shards = 1
SELECT * FROM clusterAllReplicas({cluster:String}, view(
SELECT toUInt64(0) AS signature, * FROM (
SELECT stack_hash, arrayStringConcat(arrayMap(address -> toString(address), addresses), ' ') AS list
FROM
(
    SELECT cityHash64(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1)) AS stack_hash, CAST(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1), 'Array(UInt64)') AS addresses
    FROM merge({database:String}, {tables:String})
    WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
    AND if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000) <= arrayElement({last_rows:Array(UInt64)}, indexOf({nodes:Array(UInt64)}, cityHash64(hostName(), tcpPort())))
    AND toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) IN {types:Array(String)}
    LIMIT 1 BY stack_hash
)
)
UNION ALL
SELECT cityHash64(hostName(), tcpPort()), * APPLY any FROM (SELECT * FROM (
SELECT stack_hash, arrayStringConcat(arrayMap(address -> toString(address), addresses), ' ') AS list
FROM
(
    SELECT cityHash64(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1)) AS stack_hash, CAST(tupleElement(tuple(COLUMNS('^trace$'), materialize(emptyArrayUInt64())), 1), 'Array(UInt64)') AS addresses
    FROM merge({database:String}, {tables:String})
    WHERE _table != 'one'
    AND tupleElement(tuple(COLUMNS('^event_date$'), materialize(toDate(0))), 1) BETWEEN toDate({first_day:UInt16}) AND toDate({last_day:UInt16})
    AND tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1) BETWEEN toDateTime({first_second:UInt32}) AND toDateTime({last_second:UInt32})
    AND tupleElement(tuple(COLUMNS('^query_id$'), materialize('')), 1) IN {ids:Array(String)}
    AND if(tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1) != 0, tupleElement(tuple(COLUMNS('^timestamp_ns$'), materialize(toUInt64(0))), 1), toUInt64(tupleElement(tuple(COLUMNS('^event_time$'), materialize(toDateTime(0))), 1)) * 1000000000) <= arrayElement({last_rows:Array(UInt64)}, indexOf({nodes:Array(UInt64)}, cityHash64(hostName(), tcpPort())))
    AND toString(tupleElement(tuple(COLUMNS('^trace_type$'), materialize('')), 1)) IN {types:Array(String)}
    LIMIT 1 BY stack_hash
)
) LIMIT 0)
));
