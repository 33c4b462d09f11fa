"""Fetches Kafka's record batches whole, and reads them by column. A consumer's object for each message costs more."""
