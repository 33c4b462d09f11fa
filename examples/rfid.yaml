# Keeps one read for each visit of a tag to a reader, and finds the reader that keeps repeating itself.
# The fields are those of Oregon RFID readers: TAG is the tag, SCD the site and ARR the time.
#   streams preview examples/rfid.yaml --input 'reads=reader_*.tsv*' --out results
name: rfid
sources:
  reads: {time: .ARR}
steps:
  visits:
    type: dedupe
    input: reads
    key: [.TAG, .SCD]
    gap: 5s
  repeats:
    type: aggregate
    input: visits.duplicates
    group_by: [.SCD]
    window: {type: tumbling, interval: 1h}
    evaluate: {duplicates: {count: {}}}
    alerts:
      continuous_mode: {when: .duplicates greater 500, repeat: never}
sinks:
  clean_reads: {type: kafka, input: visits, topic: visits}
  pager: {type: kafka, input: repeats.alerts, topic: reader-alerts}
