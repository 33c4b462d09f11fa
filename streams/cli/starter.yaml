# yaml-language-server: $schema=pipeline.schema.json
name: starter # the consumer group, and the prefix of the pipeline's own topics
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

sources:
  requests:
    topic: requests
    time: .time

steps:
  per_minute:
    type: aggregate
    input: requests
    group_by: [.service]
    window: {type: tumbling, interval: 1m}
    evaluate:
      requests: {count: {}}
      errors: {count: {}, where: .status greater_or_equal 500}
      slowest_ms: {max: .ms}
    alerts:
      failing: .errors greater_or_equal 2

sinks:
  results: {type: kafka, input: per_minute, topic: requests-per-minute}
  pager: {type: kafka, input: per_minute.alerts, topic: alerts}
