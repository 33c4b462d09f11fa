# The current row of each product, from a table's Debezium change events. A deleted row deletes its document.
#
# The events are flink-connector-kafka/src/test/resources/debezium-data-schema-exclude.txt of
# https://github.com/apache/flink-connector-kafka (The Apache Software Foundation, Apache-2.0), saved as products.jsonl.
#
#   streams preview examples/products.yaml --input changes=products.jsonl
name: products
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
sources:
  changes:
    topic: dbserver1.inventory.products
    format: debezium
    time: .@origin.change.ts_ms
steps:
  products:
    type: transform
    input: changes
    latest:
      unique_key: [id]
      sort: .@origin.change.ts_ms
      delete_when: .@origin.change.op equal d
sinks:
  index:
    type: elasticsearch
    input: products
    url: ${ELASTICSEARCH_URL:-http://localhost:9200}
    index: ${PRODUCTS_INDEX:-products}
