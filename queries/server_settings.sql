{{/* The rates of the profilers that are set for the whole server. */ -}}
SELECT {{template "node"}} AS node, name, value
FROM system.server_settings
WHERE name IN ('global_profiler_real_time_period_ns', 'global_profiler_cpu_time_period_ns',
    'total_memory_tracker_sample_probability', 'jemalloc_profiler_sampling_rate')
