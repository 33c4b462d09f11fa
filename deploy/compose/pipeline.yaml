# The pipeline of docker-compose.yml. The defaults reach the same stack from the host.
name: fleet
kafka:
  brokers: ${KAFKA_BROKERS:-127.0.0.1:9092}
schema_registry:
  url: ${SCHEMA_REGISTRY_URL:-http://127.0.0.1:8081}

sources:
  metrics:
    topic: metrics
    time: .timestamp
  telemetry:
    topic: telemetry

steps:
  cpu:
    type: aggregate
    input: metrics
    where: .name equal cpu.usage
    group_by: [.app, .tags.cluster]
    window: {type: tumbling, interval: 10s}
    evaluate: maximum
    alerts:
      hot: .value.value greater_or_equal 90
  aircraft:
    type: merge
    input: telemetry

sinks:
  pager:
    type: kafka
    input: cpu.alerts
    topic: alerts
  history:
    type: elasticsearch
    input: cpu
    url: ${ELASTICSEARCH_URL:-http://127.0.0.1:9200}
    index: cpu
  documents:
    type: elasticsearch
    input: aircraft
    url: ${ELASTICSEARCH_URL:-http://127.0.0.1:9200}
    index: aircraft
  files:
    type: scacsv
    input: cpu
    path: ${FILES_DIR:-files}/cpu.csv
    group: cpu
    fields: [timestamp, app, tags.cluster, value.value]
    file_interval_width: MINUTE
