"""The most that one event may hold, and the check that keeps everything downstream within it."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from streams.events.fields import UNREADABLE

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 500_000
MAX_BLOCK_BYTES = 256 * 2**20

TOO_LARGE = f"larger than the limit of {MAX_BYTES >> 20} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY = f"holds more than the limit of {MAX_VALUES:,} fields and list items"
