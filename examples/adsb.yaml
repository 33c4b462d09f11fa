# One document for each aircraft and second, from ADS-B messages that each carry only a position, a speed or a callsign.
#
# The messages are docs/tutorial.jsonl.gz of https://github.com/xoolive/traffic (Xavier Olive, MIT licence).
#
#   streams preview examples/adsb.yaml --input messages=tutorial.jsonl.gz
#   streams run examples/adsb.yaml --input messages=tutorial.jsonl.gz
name: adsb
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
sources:
  messages:
    topic: adsb
    time: .timestamp
steps:
  aircraft:
    type: merge
    input: messages
    entity: .icao24
    samples: fields
    resolution: 1s
sinks:
  history:
    type: elasticsearch
    input: aircraft
    url: ${ELASTICSEARCH_URL:-http://localhost:9200}
    index: ${ADSB_INDEX:-adsb}-{%Y.%m}
