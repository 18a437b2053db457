{{/* The settings that shape a result, and whether they can be changed. A server lists only those that it has. */ -}}
SELECT {{template "node"}} AS node, name, value, toUInt8(readonly) AS fixed
FROM system.settings
WHERE name IN {setting_names:Array(String)}{{if .OnlyChanged}} AND (changed OR name = 'limit'){{end}}
