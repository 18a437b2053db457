{{/* Each node's time, by the clock that stamps its logs. */ -}}
SELECT {{template "node"}} AS node, toUnixTimestamp64Micro(now64(6)) AS micros
