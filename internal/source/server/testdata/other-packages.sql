-- kill.sql
--   {id} = chtrace-read-1
KILL QUERY WHERE query_id = {id:String} AND user = currentUser() ASYNC;

-- record_hello.sql
EXPLAIN AST SELECT 1;

-- record_known_settings.sql
--   {names} = ['log_queries']
SELECT groupArray(name) AS known
FROM system.settings
WHERE name IN {names:Array(String)};

-- record_settings.sql
--   {period} = 1000000
SELECT throwIf(getSetting('query_profiler_cpu_time_period_ns') != {period:UInt64});

-- record_symbols.sql
--   {limit} = 8
--   {name} = f
WITH toString(assumeNotNull(symbol_demangled)) AS name, position(name, {name:String}) AS found_at,
    substring(name, 1, greatest(found_at, 1) - 1) AS prefix
SELECT name, toInt64(assumeNotNull(any(function_id))) AS patchable, uniqExact(address_begin) AS functions, count() OVER () AS matches
FROM system.symbols
WHERE function_id IS NOT NULL AND found_at > 0 AND countSubstrings(prefix, '<') <= countSubstrings(prefix, '>')
GROUP BY name
ORDER BY name = {name:String} DESC, name
LIMIT {limit:UInt64};

-- record_points.sql
SELECT concat(hostName(), ':', toString(tcpPort())) AS node,
    groupArray(toUInt64(id)) AS ids, groupArray(toInt64(function_id)) AS functions, groupArray(toString(function_name)) AS names
FROM system.instrumentation
WHERE lower(handler) = 'profile';

-- record_add.sql
SYSTEM INSTRUMENT ADD 'f()' PROFILE;

-- record_remove.sql
SYSTEM INSTRUMENT REMOVE 3;

-- record_remove.sql
SYSTEM INSTRUMENT REMOVE (SELECT id FROM system.instrumentation WHERE function_name = 'f()' AND lower(handler) = 'profile');
