"""Findings as text for a terminal, and as one HTML page that needs no other file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from html import escape

from streams.cleanup.survey import Findings
from streams.events.settings import DAY, HOUR

LONGEST_KEY = 100
MOST_LINES = 48
BAR_WIDTH = 40
LEVELS = "·▁▂▃▄▅▆▇█"
STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; overflow-wrap: anywhere }
td { padding: .1rem 1rem .1rem 0; overflow-wrap: anywhere; font-family: ui-monospace, monospace }
td:first-child { text-align: right; white-space: nowrap }
svg { width: 100%; height: 12rem; border-bottom: 1px solid gray; fill: #c2410c }
figure { margin: 0 } figcaption { display: flex; justify-content: space-between; gap: 1rem; font-size: .85rem }
"""


def as_text(findings: Findings) -> str:
    lines = [findings.title, *(f"  {line}" for line in _totals(findings))]
    if findings.duplicates:
        lines += ["", "  Worst keys", *(f"  {count:>12,}  {_short(key)}" for key, count in findings.worst_keys)]
        chart = _bars if len(findings.hours) <= MOST_LINES else _days
        lines += ["", "  Duplicates per hour (UTC)", *(f"  {line}" for line in chart(findings.hours))]
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines) + "\n"


def as_html(stores: Sequence[Findings]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Duplicates</title>'
    body = "\n".join(part for findings in stores for part in _section(findings))
    return f'<!doctype html>\n<html lang="en">{head}<style>{STYLE}</style>\n<h1>Duplicates</h1>\n{body}\n</html>\n'


def _totals(findings: Findings) -> Iterator[str]:
    share = f" ({findings.duplicates / findings.rows:.1%})" if findings.rows else ""
    yield f"{findings.rows:,} rows, {findings.judged:,} judged by the step, {findings.duplicates:,} duplicates{share}"
    if findings.unreadable:
        yield f"{findings.unreadable:,} cannot be read and are kept; the first: {findings.first_problem}"
    yield from (f"Skipped: {reason}" for reason in findings.skipped)


def _bars(hours: dict[int, int]) -> Iterator[str]:
    most = max(hours.values())
    for hour, count in hours.items():
        yield f"{_hour(hour)}  {count:>12,}  {'█' * -(-count * BAR_WIDTH // most)}"


def _days(hours: dict[int, int]) -> Iterator[str]:
    """A line for each day, with a character for each hour."""
    most, days = max(hours.values()), defaultdict[int, list[int]](lambda: [0] * 24)
    for hour, count in hours.items():
        days[hour // DAY][hour % DAY // HOUR] = count
    yield f"{'':12}0     6     12    18     {LEVELS[-1]} is {most:,}"
    for day in sorted(sorted(days, key=lambda day: -sum(days[day]))[:MOST_LINES]):
        levels = "".join(LEVELS[-(-count * (len(LEVELS) - 1) // most)] for count in days[day])
        yield f"{_hour(day * DAY)[:10]}  {levels}  {sum(days[day]):>12,}"
    if len(days) > MOST_LINES:
        yield f"These are the worst {MOST_LINES} of {len(days):,} days; --report FILE shows them all."


def _section(findings: Findings) -> Iterator[str]:
    yield f"<h2>{escape(findings.title)}</h2>"
    yield from (f"<p>{escape(line)}</p>" for line in _totals(findings))
    if not findings.duplicates:
        return
    first, last, most = min(findings.hours), max(findings.hours), max(findings.hours.values())
    span = (last - first) // HOUR + 1
    yield '<h3>Duplicates per hour (UTC)</h3><figure><svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img">'
    for hour, count in findings.hours.items():
        left, width, height = (hour - first) / HOUR * 999 / span, max(1, 900 / span), max(1, 100 * count / most)
        shape = f'x="{left:.2f}" y="{100 - height:.2f}" width="{width:.2f}" height="{height:.2f}"'
        yield f"<rect {shape}><title>{_hour(hour)}: {count:,}</title></rect>"
    captions = (_hour(first), f"the highest is {most:,}", _hour(last))
    yield f"</svg><figcaption>{''.join(f'<span>{caption}</span>' for caption in captions)}</figcaption></figure>"
    yield "<h3>Worst keys</h3><table>"
    yield from (f"<tr><td>{count:,}</td><td>{escape(_short(key))}</td></tr>" for key, count in findings.worst_keys)
    yield "</table>"


def _hour(time: int) -> str:
    return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time)).isoformat(" ")[:16]


def _short(key: str) -> str:
    return key if len(key) <= LONGEST_KEY else key[:LONGEST_KEY] + "…"
