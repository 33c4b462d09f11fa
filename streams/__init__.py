"""Exactly-once windows, alerts, documents and CSV files from Kafka."""
