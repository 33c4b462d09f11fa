# Readers left in continuous mode write two audit rows a second in which nothing changed. This keeps one an hour.
# The same step cleans up the rows that are already stored:
#   streams cleanup examples/audits.yaml audits --url http://localhost:9200 --index 'audits-*'
name: audits
sources:
  raw_audits: {time: .created_at}
steps:
  audits:
    type: dedupe
    input: raw_audits
    key: [.auditable_id, .audited_changes.step_id]
    per: 1h
    only: {all: [.auditable_type equal followup, .audited_changes unchanged]}
    id: .id
sinks:
  clean_audits: {type: kafka, input: audits, topic: audits}
