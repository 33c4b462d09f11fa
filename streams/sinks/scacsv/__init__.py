"""CSV files for IBM SCAPI: `rows` renders events, `rotation` gathers them into files, `writer` puts those on disk."""

from streams.sinks.scacsv.sink import ScacsvSettings

__all__ = ["ScacsvSettings"]
