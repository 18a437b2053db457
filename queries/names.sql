{{/* Each distinct name, once, with a stack that has it. No function may touch symbols or lines before the
     rows are thinned: even notEmpty() unpacks every name, and costs ten times the whole statement.
     The exception is the stand-in address of a library frame, where the trace column has 0. */ -}}
SELECT build_hash, stack_hash, toUInt64(address) AS frame, toString(symbol) AS name, toString(line) AS place
FROM
(
    SELECT build_hash, stack_hash, address, symbol, line
    FROM
    (
        SELECT cityHash64({{template "build" .}}) AS build_hash, cityHash64({{.Trace.trace}}) AS stack_hash,
            {{.Trace.trace}} AS addresses, {{.Trace.symbols}} AS names, {{.Trace.lines}} AS places
        FROM {{template "trace_log" .}}
        WHERE {{template "wanted" .}} AND {{.Trace.symbol_count}} > 0
        LIMIT 1 BY build_hash, stack_hash
    )
    ARRAY JOIN addresses AS address, arrayResize(names, length(addresses)) AS symbol, arrayResize(places, length(addresses)) AS line
    LIMIT 1 BY build_hash, address, cityHash64(symbol)
)
WHERE name != '' OR place != ''
