{{/* Asks one node to name addresses of its running process. */ -}}
SELECT address, addressToSymbol(address) AS symbol,
    {{if .Inlines}}addressToLineWithInlines(address){{else}}[addressToLine(address)]{{end}} AS places
FROM (SELECT arrayJoin({addresses:Array(UInt64)}) AS address WHERE {{template "node"}} = {node:UInt64})
