"""What a step remembers, on RocksDB."""
