{{/* The periods of the profiler that samples work outside queries. */ -}}
SELECT {{template "node"}} AS node, name, value
FROM system.server_settings
WHERE name IN ('global_profiler_real_time_period_ns', 'global_profiler_cpu_time_period_ns')
