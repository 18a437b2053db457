{{/* The selected rows, and how many of them have names. */ -}}
SELECT {{template "row_node" .}} AS node, count() AS row_count, countIf({{if .SymbolsOnEveryNode}}symbols.size0 > 0{{else}}notEmpty({{.Trace.symbols}}){{end}}) AS named
FROM (SELECT {{if .SymbolsOnEveryNode}}symbols.size0{{else}}COLUMNS('^(symbols|event_date)$'){{end}} FROM {{template "trace_log"}} WHERE {{template "selected" .}} LIMIT 10000)
