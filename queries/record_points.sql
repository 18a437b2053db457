{{/* The PROFILE points of the node that answers. There is one row, even without points. */ -}}
SELECT concat(hostName(), ':', toString(tcpPort())) AS node,
    groupArray(toUInt64(id)) AS ids, groupArray(toInt64(function_id)) AS functions, groupArray(toString(function_name)) AS names
FROM system.instrumentation
WHERE lower(handler) = 'profile'
