{{/* The profiler's signals since the server started. */ -}}
SELECT {{template "node"}} AS node, toUInt64(sumIf(value, event = 'QueryProfilerRuns')) AS taken, toUInt64(sumIf(value, event != 'QueryProfilerRuns')) AS lost
FROM system.events
WHERE event IN ('QueryProfilerRuns', 'QueryProfilerSignalOverruns', 'QueryProfilerConcurrencyOverruns', 'QueryProfilerErrors')
