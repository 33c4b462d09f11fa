"""A Python fold's `accum` as bytes: pickle, held to plain data so that reading state can never run code."""

import io
import pickle
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any

_VERSION = b"\x01"
_BUILT_IN = (bool, int, float, str, list, dict, set)  # by name, as the factory of a defaultdict
_KINDS = (*_BUILT_IN, Counter, OrderedDict, defaultdict, deque, date, datetime, time, timedelta, timezone, Decimal)
_BY_NAME: dict[tuple[str, str], type] = {(kind.__module__, kind.__name__): kind for kind in _KINDS}


class _Writer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) in _KINDS or (type(value) is type and value in _KINDS):
            return NotImplemented
        raise TypeError(f"a {type(value).__name__} cannot be kept between events")


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _BY_NAME[module, name]


def store(accum: object) -> bytes:
    buffer = io.BytesIO()
    _Writer(buffer, protocol=5).dump(accum)
    return _VERSION + buffer.getvalue()


def load(state: bytes) -> Any:
    if not state.startswith(_VERSION):
        raise ValueError(f"stored state has the unknown version {state[0]}")
    return _Reader(io.BytesIO(state[1:])).load()
