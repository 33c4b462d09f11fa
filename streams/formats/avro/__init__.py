"""Avro, decoded a batch at a time."""
