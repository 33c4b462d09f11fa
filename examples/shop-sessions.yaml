# Visits to a shop: each ends after half an hour of silence, or with an order.
#
# The events are test/resources/train.jsonl of https://github.com/otto-de/recsys-dataset (the OTTO Recommender Systems
# Dataset by Normann, Baumeister and Wilm, CC BY 4.0). Each line holds all the events of one shopper.
#
#   streams preview examples/shop-sessions.yaml --input shoppers=train.jsonl
name: shop-sessions
kafka:
  brokers: ${KAFKA_BROKERS:-localhost:9092}
sources:
  shoppers:
    topic: shoppers
    explode: .events
    time: .events.ts
steps:
  visits:
    type: aggregate
    input: shoppers
    group_by: [.session]
    window: {type: session, gap: 30m, end_when: .events.type equal orders}
    evaluate:
      clicks: {count: {}, where: .events.type equal clicks}
      articles: {cardinality: .events.aid}
      landed_on: {first: .events.aid}
      cart: {collect: .events.aid, where: .events.type equal carts}
sinks:
  visits: {type: kafka, input: visits, topic: visits}
