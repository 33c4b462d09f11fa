"""The rules of the time zones that a script names, for `js/zones.js`."""

import re
from bisect import bisect_left
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_FIRST, _LAST = -2208988800, 4102444800  # 1900 and 2100
_STEP = 5 * 86400  # no zone has changed twice within this

_known_zones = cache(available_timezones)

Rules = tuple[list[int | None], list[int]]


def zones_named_in(text: str) -> dict[str, Rules]:
    """For each zone, its offsets and the times between them, in milliseconds. None is an unknown offset."""
    quoted = set(re.findall(r"""["']([A-Z][\w+/-]+)(?=["'])|\[([A-Z][\w+/-]+)\]""", text))
    names = {plain or bracketed for plain, bracketed in quoted} - {"UTC", "GMT"}
    return {name: _rules(name) for name in names & _known_zones()} if names else {}


@cache
def _rules(name: str) -> Rules:
    zone = ZoneInfo(name)

    def offset(second: int) -> int:
        difference = datetime.fromtimestamp(second, zone).utcoffset()
        return int(difference.total_seconds()) * 1000 if difference else 0

    offsets: list[int | None] = [None, offset(_FIRST)]
    changes = [_FIRST]
    for start in range(_FIRST, _LAST, _STEP):
        if offset(start + _STEP) != offsets[-1]:
            seconds = range(start, start + _STEP + 1)
            changes.append(start + bisect_left(seconds, True, key=lambda second: offset(second) != offsets[-1]))
            offsets.append(offset(changes[-1]))
    return [*offsets, None], [change * 1000 for change in (*changes, _LAST)]
