# Each broker's share of ERROR lines a minute, with an alert when it passes 5% of at least 100 lines.
#
# The logs are the state-change logs in Miscellaneous/kafka_monitoring of https://github.com/elastic/examples (Elastic,
# Apache 2.0 licence), as JSON Lines: {"time": "2016-12-19 16:32:01,609", "level": "TRACE", "host": "kafka1", ...}
#
#   streams preview examples/broker-errors.yaml --input 'logs=kafka*-state-change*'
name: broker-errors
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
sources:
  logs:
    topic: broker-logs
    time: .time
steps:
  errors:
    type: aggregate
    input: logs
    group_by: [.host]
    window: {type: tumbling, interval: 1m}
    fill: 10m
    evaluate:
      lines: {count: {}}
      errors: {count: {}, where: .level equal ERROR}
      ratio: {expression: .errors / .lines}
    alerts:
      failing: {all: [.ratio greater 0.05, .lines greater_or_equal 100]}
sinks:
  pager: {type: kafka, input: errors.alerts, topic: alerts}
