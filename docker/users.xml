<clickhouse>
    <profiles>
        <default>
            <!-- 10 ms instead of the stock 1 s, so that short queries have samples. -->
            <query_profiler_cpu_time_period_ns>10000000</query_profiler_cpu_time_period_ns>
            <query_profiler_real_time_period_ns>10000000</query_profiler_real_time_period_ns>
            <memory_profiler_step>4194304</memory_profiler_step>
            <memory_profiler_sample_probability>0.01</memory_profiler_sample_probability>
            <log_query_threads>1</log_query_threads>
            <log_processors_profiles>1</log_processors_profiles>
            <allow_introspection_functions>1</allow_introspection_functions>
        </default>
    </profiles>
</clickhouse>
