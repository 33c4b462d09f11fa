"""`where`, `set`, `keep`, `drop`, `explode` and `types`."""

from streams.events.shaping.settings import Shaping, SourceShaping

__all__ = ["Shaping", "SourceShaping"]
