"""The only code that knows Faust. Its Kafka drivers, store and recovery are replaced: see the architecture page."""
