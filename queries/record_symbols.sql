{{/* The patchable functions whose names hold a text: an exact match first, and the number of all. */ -}}
SELECT toString(assumeNotNull(symbol_demangled)) AS name, groupUniqArray(toInt64(assumeNotNull(function_id))) AS functions, count() OVER () AS matches
FROM system.symbols
WHERE function_id IS NOT NULL AND position(symbol_demangled, {name:String}) > 0
GROUP BY name
ORDER BY name = {name:String} DESC, name
LIMIT {limit:UInt64}
