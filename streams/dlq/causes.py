"""Letters have one cause when their step is the same, and their reasons differ only in the values that they quote."""

import re
from functools import lru_cache
from typing import NamedTuple

import xxhash

from streams.events.paths import PATH

VALUES = re.compile(
    rf"""(?P<kept> (?<!\S)(?=\.){PATH} | ISO\ 8601 )
    | "(?:[^"\\]|\\.?)*(?:"|$)              # a long value is cut short, and then has no closing quote
    | (?<!\w)'.*?(?:'(?!\w)|$)
    | \{{.*
    | (?<=:\ )(?:\[(?!\d+:\d+\]).*|true$|false$)
    | (?<![\w.\[])(?=[\w-]*\d)[\w-]{{12,}}  # an id
    | (?<![\w.])-?\d+(?:[.,:]\d+)*(?!\w)
    """,
    re.VERBOSE | re.DOTALL,
)


class Cause(NamedTuple):
    step: str
    reason: str
    id: str


@lru_cache(maxsize=1000)
def cause_of(step: str, reason: str) -> Cause:
    general = VALUES.sub(lambda found: found["kept"] or "…", reason)
    return Cause(step, general, "c" + xxhash.xxh32_hexdigest(f"{step} {general}".encode())[:7])
