"""What the `dlq` commands print, as plain lines."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import msgspec

from streams.dlq.causes import Cause
from streams.dlq.letters import Letter
from streams.dlq.origins import Original
from streams.dlq.replay import Outcome

MOST_CAUSES, MOST_IDS, LONGEST_EXAMPLE = 50, 5, 200
EPOCH = datetime.fromtimestamp(0, UTC)


def by_cause(letters: Iterable[Letter], *, settled_too: bool) -> Iterator[str]:
    counts: Counter[Cause] = Counter()
    examples: dict[Cause, str] = {}
    hidden = 0
    for letter in letters:
        if letter.state != "waiting" and not settled_too:
            hidden += 1
            continue
        counts[letter.cause] += 1
        if letter.cause not in examples:
            examples[letter.cause] = f"letter {letter.id} ({letter.place}): {_excerpt(letter)}"
    if counts:
        yield f"{'COUNT':>9}  {'CAUSE':8}  STEP: REASON"
    for cause, count in counts.most_common(MOST_CAUSES):
        yield f"{count:>9,}  {cause.id}  {cause.step}: {cause.reason}"
        yield f"{'':21}{examples[cause]}"
    if len(counts) > MOST_CAUSES:
        yield f"and {_count(len(counts) - MOST_CAUSES, 'rarer cause')}; narrow the list with --step or --cause"
    yield _count(counts.total(), "dead letter") + (
        f"; {hidden:,} more replayed or read again (--all)" if hidden else ""
    )


def in_full(letter: Letter, fetched: Original | None) -> Iterator[str]:
    body, content = letter.body, original_of(letter, fetched)
    facts = {"letter": f"{letter.id} ({letter.state})", "step": body.step, "reason": body.reason}
    facts |= {"cause": letter.cause.id, "origin": letter.place}
    if body.time is not None:
        facts["time"] = f"{body.time} ms"
        with suppress(OverflowError):  # a producer may give a Kafka record any time
            facts["time"] = (EPOCH + timedelta(milliseconds=body.time)).isoformat(timespec="milliseconds")
    if body.id is not None:
        facts["_id"] = body.id
    if body.fields is not None:
        facts["fields"] = msgspec.json.encode(body.fields).decode()
    if body.shaped and letter.content is not None:
        facts["event"], content = _text(letter.content), fetched.value if fetched else None
    if content is not None:
        facts["original"] = _text(content)
    elif "topic" in body.origin:
        facts["original"] = f"(it has expired from {body.origin['topic']})"
    elif "file" in body.origin:
        facts["original"] = "(it is not in the letter; see that line of the file)"
    yield from (f"{name:9} {value}" for name, value in facts.items())


def original_of(letter: Letter, fetched: Original | None) -> bytes | None:
    return fetched.value if fetched and letter.message is None else letter.content


def summary(outcome: Outcome, *, dry_run: bool) -> Iterator[str]:
    done = " would be replayed; nothing was written" if dry_run else " replayed"
    yield _count(outcome.replayed, "letter") + done + ("; not all went through:" if outcome.failed_again else "")
    for name, counts in outcome.counts.items():
        if counts["late"]:
            yield f"  {_count(counts['late'], 'event')} too late for {name}: the window has closed"
        if counts["filtered"]:
            yield f"  {_count(counts['filtered'], 'event')} left out by the filter of {name}"
    for cause, count in outcome.failed_again.most_common(MOST_CAUSES):
        yield f"  {_count(count, 'new letter')} from {cause.step}: {cause.reason}"
    if outcome.settled:
        yield f"{_count(outcome.settled, 'letter')} skipped: the event has been sent again already"
    for cause, ids in list(outcome.refused.items())[:MOST_CAUSES]:
        some = ", ".join(ids[:MOST_IDS]) + (", …" if len(ids) > MOST_IDS else "")
        yield f"{_count(len(ids), 'letter')} of {cause.step} refused ({some}): {cause.reason}"


def _excerpt(letter: Letter) -> str:
    text = _text(letter.content if letter.content is not None else msgspec.json.encode(letter.body.fields or {}))
    return text if len(text) <= LONGEST_EXAMPLE else text[:LONGEST_EXAMPLE] + "…"


def _text(content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return f"(base64) {b64encode(content).decode()}"


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
