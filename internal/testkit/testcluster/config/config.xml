<clickhouse>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host>
    <tcp_port>{{.Node.TCPPort}}</tcp_port>
    <http_port>{{.Node.HTTPPort}}</http_port>
    <path>{{html .Dir}}/data/</path>
    <users_config>{{html .Dir}}/users.xml</users_config>
    <timezone>UTC</timezone>
    <send_crash_reports><enabled>false</enabled></send_crash_reports>
    <mlock_executable>false</mlock_executable>
    <background_schedule_pool_size>8</background_schedule_pool_size>
    <!-- At its default of 50 ms, this timer is most of what an idle node costs. -->
    <memory_worker_period_ms>5000</memory_worker_period_ms>
    <!-- A full server's own samples would mix with the rows that tests insert. -->
    <global_profiler_real_time_period_ns>0</global_profiler_real_time_period_ns>
    <global_profiler_cpu_time_period_ns>0</global_profiler_cpu_time_period_ns>
    <total_memory_profiler_step>0</total_memory_profiler_step>
    <remote_servers>
        <default>
        {{- range .Cluster.Nodes}}
            <shard>
                <replica><host>127.0.0.1</host><port>{{.ClusterPort}}</port></replica>
            {{- if eq . $.Last}}{{range $.Cluster.DeadPorts}}
                <replica><host>127.0.0.1</host><port>{{.}}</port><priority>2</priority></replica>
            {{- end}}{{end}}
            </shard>
        {{- end}}
        </default>
    {{- range $user := .Options.Users}}{{if .HasCluster}}
        <{{.Name}}>
        {{- range $.Cluster.Nodes}}
            <shard><replica><host>127.0.0.1</host><port>{{.ClusterPort}}</port><user>{{$user.Name}}</user></replica></shard>
        {{- end}}
        </{{.Name}}>
    {{- end}}{{end}}
    </remote_servers>
{{- range .Logs}}
    <{{.}}>
        <database>system</database>
        <table>{{.}}</table>
        <reserved_size_rows>64</reserved_size_rows>
    {{- if eq . "query_metric_log"}}
        <!-- Its rows have over a thousand columns. A query that wants them sets query_metric_log_interval. -->
        <collect_interval_milliseconds>0</collect_interval_milliseconds>
    {{- end}}
    {{- if eq . "opentelemetry_span_log"}}
        <engine>ENGINE = MergeTree PARTITION BY toYYYYMM(finish_date) ORDER BY (finish_date, finish_time_us)</engine>
    {{- end}}
    </{{.}}>
{{- end}}
</clickhouse>
