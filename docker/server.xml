<!-- Merged into the image's configuration, which already defines the query, part and span logs. -->
<clickhouse>
    <remote_servers replace="replace">
        <default>
            <shard>
                <replica><host>clickhouse-1</host><port>9000</port></replica>
                <replica><host>clickhouse-2</host><port>9000</port></replica>
            </shard>
        </default>
    </remote_servers>
    <trace_log>
        <database>system</database>
        <table>trace_log</table>
        <symbolize>true</symbolize>
        <flush_interval_milliseconds>1000</flush_interval_milliseconds>
    </trace_log>
    <query_log>
        <database>system</database>
        <table>query_log</table>
        <flush_interval_milliseconds>1000</flush_interval_milliseconds>
    </query_log>
    <send_crash_reports><enabled>false</enabled></send_crash_reports>
</clickhouse>
