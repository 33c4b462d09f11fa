"""The `alertmanager` sink, for Prometheus Alertmanager."""

from streams.sinks.alertmanager.sink import AlertmanagerSettings

__all__ = ["AlertmanagerSettings"]
