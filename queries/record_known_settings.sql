{{/* Which of some settings the server has. There is one row. */ -}}
SELECT groupArray(name) AS known
FROM system.settings
WHERE name IN {names:Array(String)}
