# Two replicas with the profiler on, for trying chtrace and for make test-live.
# The default user has no password, so keep the ports on loopback.
name: chtrace

x-replica: &replica
  image: clickhouse/clickhouse-server:26.3.33.24
  environment:
    # Without this, the image lets the default user connect only from inside its own container.
    CLICKHOUSE_SKIP_USER_SETUP: "1"
  volumes:
    - ./docker/server.xml:/etc/clickhouse-server/config.d/chtrace.xml:ro
    - ./docker/users.xml:/etc/clickhouse-server/users.d/chtrace.xml:ro
  ulimits:
    nofile: 262144
  healthcheck:
    test: [CMD, clickhouse-client, --query, SELECT 1, --log_queries=0]
    interval: 2s
    retries: 30

services:
  clickhouse-1:
    <<: *replica
    hostname: clickhouse-1
    ports:
      - 127.0.0.1:9000:9000
      - 127.0.0.1:8123:8123
  clickhouse-2:
    <<: *replica
    hostname: clickhouse-2
    ports:
      - 127.0.0.1:9002:9000 # 9001 is where timeline --open serves the Perfetto UI
      - 127.0.0.1:8124:8123
