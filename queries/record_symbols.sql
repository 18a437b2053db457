{{/* The patchable names that hold a text: an exact match first, and the number of all.
    As on the server, a name is passed over if the text first occurs inside template arguments.
    The server gives all functions of one name the id of the one that it can patch. */ -}}
WITH toString(assumeNotNull(symbol_demangled)) AS name, position(name, {name:String}) AS found_at,
    substring(name, 1, greatest(found_at, 1) - 1) AS prefix
SELECT name, toInt64(assumeNotNull(any(function_id))) AS patchable, uniqExact(address_begin) AS functions, count() OVER () AS matches
FROM system.symbols
WHERE function_id IS NOT NULL AND found_at > 0 AND countSubstrings(prefix, '<') <= countSubstrings(prefix, '>')
GROUP BY name
ORDER BY name = {name:String} DESC, name
LIMIT {limit:UInt64}
