"""Exactly-once windows, alerts, documents and CSV files from Kafka."""

import os

# Streams scales by processes. Polars reads this once, when it is first imported.
os.environ.setdefault("POLARS_MAX_THREADS", "1")
