{{/* The profiler's settings for this user's queries. */ -}}
SELECT version(), toUInt64(getSetting('query_profiler_real_time_period_ns')), toUInt64(getSetting('query_profiler_cpu_time_period_ns')),
    toUInt8(getSetting('log_queries'))
