name: demo
kafka: {brokers: "${DEMO_BROKERS}"}

sources:
  metrics: {topic: metrics, time: .timestamp}
  telemetry: {topic: telemetry, time: .computeDate}

steps:
  cpu:
    type: aggregate
    input: metrics
    where: .name equal cpu.usage
    group_by: [.app]
    window: {type: tumbling, interval: 1m}
    evaluate: {average: {avg: .value.value}, peak: {max: .value.value}}
    alerts:
      hot: {when: .peak greater_or_equal 90, repeat: never}
  aircraft:
    type: merge
    input: telemetry

sinks:
  pager: {type: kafka, input: cpu.alerts, topic: alerts}
  documents: {type: kafka, input: aircraft, topic: documents}
  files:
    type: scacsv
    input: cpu
    path: "${DEMO_FILES}/current.csv"
    group: cpu
    fields: [.timestamp, .app, .average, .peak]
    file_interval_width: FIVE
