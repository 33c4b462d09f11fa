# Alerts when a server's mean CPU use differs sharply from that of the hour before.
#
# The series are data/realAWSCloudwatch/*cpu*.csv of https://github.com/numenta/NAB (the Numenta Anomaly Benchmark, MIT
# licence). They have no key column, so the file's name is the key.
#
#   streams preview examples/cpu-changes.yaml --input 'readings=*cpu_utilization*.csv'
name: cpu-changes
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
sources:
  readings:
    topic: cpu
    time: .timestamp
steps:
  hourly:
    type: aggregate
    input: readings
    set: {server: .@origin.file}
    group_by: [.server]
    window: {type: tumbling, interval: 1h}
    evaluate:
      mean: {avg: .value}
    alerts:
      surge: .mean percent_change_greater 50
      slump: .mean value_change_less -20
sinks:
  pager: {type: kafka, input: hourly.alerts, topic: alerts}
