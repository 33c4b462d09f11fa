# One document for each order, assembled from the logs of the shop, the payment service and the warehouse.
# The lines in orders.jsonl are made up.
#
#   streams preview examples/orders.yaml --input logs=examples/orders.jsonl
name: orders
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
sources:
  logs:
    topic: service-logs
    time: .@timestamp
steps:
  orders:
    type: transform
    input: logs
    source:
      query: {bool: {must_not: {term: {level: DEBUG}}}}
    pivot:
      group_by:
        order_id: {terms: {field: transaction_id}}
      aggregations:
        data.start_time: {min: {field: "@timestamp"}}
        data.end_time: {max: {field: "@timestamp"}}
        data.duration_ms:
          bucket_script: {buckets_path: {a: data.start_time, b: data.end_time}, script: params.b - params.a}
        data.customer: {first: {field: customer}}
        data.status: {last: {field: status}}
        data.items: {sum: {field: lines.quantity}}
        data.paid:
          filter: {term: {status: paid}}
          aggs: {amount: {sum: {field: amount}}}
        errors: {filter: {term: {level: ERROR}}}
        lines_by_service: {terms: {field: service}}
    retention_policy:
      time: {field: data.end_time, max_age: 21d}
sinks:
  index:
    type: elasticsearch
    input: orders
    url: ${ELASTICSEARCH_URL:-http://localhost:9200}
    index: ${ORDERS_INDEX:-orders}
