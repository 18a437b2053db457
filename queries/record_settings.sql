{{/* Sent with the settings of a recording. It fails if the user may not set them, or if they did not arrive. */ -}}
SELECT throwIf(getSetting('query_profiler_cpu_time_period_ns') != {period:UInt64})
