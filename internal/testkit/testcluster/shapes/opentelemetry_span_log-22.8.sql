(
    trace_id UUID,
    span_id UInt64,
    parent_span_id UInt64,
    operation_name LowCardinality(String),
    start_time_us UInt64,
    finish_time_us UInt64,
    finish_date Date,
    attribute Map(LowCardinality(String), String)
)
ENGINE = MergeTree PARTITION BY toYYYYMM(finish_date) ORDER BY (finish_date, finish_time_us)
