"""A worker: Faust agents over a driver that makes each checkpoint one Kafka transaction."""
