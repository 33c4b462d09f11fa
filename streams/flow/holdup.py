"""Says in plain words what a step's clock is waiting for."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

import msgspec

from streams.events.batch import NEVER
from streams.events.settings import SECOND, format_duration
from streams.flow.clock import Sender, StepClock
from streams.flow.frames import Pace
from streams.flow.task import Progress
from streams.pipeline.graph import Pipeline
from streams.pipeline.nodes import StepNode

Lags = Mapping[tuple[str, int], int]
"""By source and partition, the unread messages, where they are known."""
TRICKLE = 2000
"""So many may be unread in a partition that keeps up."""


class Holdup(msgspec.Struct):
    due: int
    """The clock at which the step next emits."""
    input: str | None
    partition: int | None
    """The partition of an input that is in the way, if one is."""
    why: str


def spoken_time(time: int) -> str:
    try:
        return f"{datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=time):%Y-%m-%d %H:%M:%S}Z"
    except OverflowError:
        return f"{time} ms"


def spoken_span(milliseconds: int) -> str:
    return str(timedelta(seconds=-(-milliseconds // SECOND)))


def holdup(pipeline: Pipeline, node: StepNode, progress: Progress, lags: Lags) -> Holdup | None:
    """None if the step's partition has nothing open."""
    if (due := progress.due) is None:
        return None
    state = msgspec.structs.replace(progress.inputs, senders=dict(progress.inputs.senders))
    clock = StepClock(dict.fromkeys(node.inputs), state)
    senders = [found for found in clock.senders() if found[2].reach < due]
    if not senders:
        return Holdup(due, None, None, "Its inputs have passed that time, and it is closing what is due.")
    # A partition that is idle follows the others, so it is never the one to blame.
    holding = [found for found in senders if found[2].pace != Pace.IDLE or lags.get(found[:2])]
    if not holding:
        left = f", and gets there in about {spoken_span(due - clock.time)}" if clock.time != NEVER else ""
        return Holdup(due, None, None, f"Its inputs are idle, so the clock moves one second a second{left}.")
    stream, partition, sender = min(holding, key=lambda found: found[2].reach)
    why = _why(pipeline, stream, sender, lags.get((stream, partition)), due <= state.last)
    return Holdup(due, stream, partition, f"Partition {partition} of {stream} {why}.")


def _why(pipeline: Pipeline, stream: str, sender: Sender, lag: int | None, others_passed: bool) -> str:
    if not sender.partitions:
        return "holds it back: nothing has been heard from it, as no worker has taken it up yet"
    reached = "has had no event" if sender.clock == NEVER else f"has reached {spoken_time(sender.clock)}"
    if stream not in pipeline.sources:
        return f"holds it back: that step is itself waiting, and {reached}"
    if _has_backlog(sender, lag):
        unread = f"{lag:,} unread message{'' if lag == 1 else 's'}" if lag else "a backlog"
        return f"holds it back: it {reached}, and has {unread}"
    if not others_passed and sender.clock != NEVER:
        return f"is the slowest and {reached}; no other has got there yet either"
    settings = pipeline.sources[stream].source.settings
    return (
        f"holds it back: it is caught up, but {reached}. It stops counting after "
        f"{format_duration(settings.idle_timeout)} of silence (idle_timeout), or after holding a window "
        f"for {format_duration(settings.max_hold)} (max_hold; {spoken_span(sender.held)} so far)"
    )


def _has_backlog(sender: Sender, lag: int | None) -> bool:
    """The lag is the broker's, and of now. The pace is the sender's last word, perhaps from before it stopped."""
    if lag is None:
        return sender.pace == Pace.BEHIND
    return lag > (TRICKLE if sender.pace == Pace.CAUGHT_UP else 0)
