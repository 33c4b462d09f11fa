# Cases for orders.yaml. They need no broker and no Elasticsearch:
#
#   streams test examples/orders.test.yaml
pipeline: orders.yaml
cases:
  - name: an order is assembled from three services, in any order and through a restart
    do:
      - send:
          logs:
            - {"@timestamp": "2026-03-02T09:00:04Z", service: payments, transaction_id: A-1, status: paid, amount: 59.9}
            - {"@timestamp": "2026-03-02T09:00:00Z", service: shop, transaction_id: A-1, status: placed, customer: c-17}
      - restart
      - send:
          logs: {"@timestamp": "2026-03-02T09:10:00Z", service: warehouse, transaction_id: A-1, status: shipped}
      - wait: 2s
      - documents:
          orders:
            - order_id: A-1
              data: {customer: c-17, status: shipped, duration_ms: 600000, paid.amount: 59.9}

  - name: a debug line makes no order, and a line without a time is a dead letter
    do:
      - send:
          logs:
            - {"@timestamp": "2026-03-02T09:00:00Z", level: DEBUG, transaction_id: A-2}
            - {transaction_id: A-3}
      - wait: 2s
      - expect:
          orders: nothing
          dead_letters: [{step: logs, reason: {contains: "@timestamp"}}]

  - name: an order is deleted three weeks after its last line
    do:
      - send: {logs: {"@timestamp": "2026-03-02T09:00:00Z", transaction_id: A-4}}
      - wait: 2s
      - send: {logs: {"@timestamp": "2026-03-24T09:00:00Z", transaction_id: A-5}}
      - wait: 2s
      - documents: {orders: [{order_id: A-5}]}
