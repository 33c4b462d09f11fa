# Hourly figures, alerts and daily SCAPI files from the Numenta Anomaly Benchmark (github.com/numenta/NAB, MIT licence).
#
#   streams preview examples/nab.yaml --input 'readings=NAB/data/realAWSCloudwatch/*.csv'
#
# or, on Kafka:
#
#   streams feed examples/nab.yaml readings 'NAB/data/realAWSCloudwatch/*.csv'
#   streams run examples/nab.yaml
#   streams tail examples/nab.yaml hourly.alerts --from-start
name: ${NAME:-nab}
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}

sources:
  readings:
    topic: ${NAME:-nab}-readings
    time: .timestamp
    set: {series: .@origin.file} # each file is one series, and has no column that names it

steps:
  hourly:
    type: aggregate
    input: readings
    group_by: [.series]
    window: {type: tumbling, interval: 1h}
    evaluate:
      readings: {count: {}}
      average: {avg: .value}
      lowest: {min: .value}
      peak: {max: .value}
    alerts:
      cpu_hot: {all: [.series contains cpu, .peak greater 97]}

sinks:
  results: {type: kafka, input: hourly, topic: "${NAME:-nab}-hourly"}
  pager: {type: kafka, input: hourly.alerts, topic: "${NAME:-nab}-alerts"}
  daily:
    type: scacsv
    input: hourly
    path: ${OUT:-scapi}/current.csv
    group: nab
    fields: [.timestamp, .series, .readings, .average, .peak]
    file_interval_width: DAY
