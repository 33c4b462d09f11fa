"""A step's clock: the lowest of its senders' clocks, leaving out those that have nothing to say."""

from collections.abc import Iterator, Mapping

import msgspec

from streams.events.batch import END, NEVER
from streams.flow.frames import Pace, Signal
from streams.steps.contract import Lull

SHORTEST_LULL, MOST_LULLS = 7 * 86_400_000, 8


class Sender(msgspec.Struct):
    partitions: int = 0
    clock: int = NEVER
    pace: Pace = Pace.UNKNOWN
    held: int = 0
    """For how long it has been caught up and holding a window open."""
    offered: int = NEVER
    allowed: int = NEVER
    """How far the step's clock may pass the sender's own.

    A quiet sender is offered the highest clock heard, and allows it only with its next heartbeat. The broker was asked
    for that one after the offer, so events that were written to several partitions at once are never late.
    """
    lulls: list[Lull] = []

    @property
    def reach(self) -> int:
        return max(self.clock, self.allowed)


class ClockState(msgspec.Struct):
    clock: int = NEVER
    last: int = NEVER
    """The highest clock heard, short of `END`."""
    senders: dict[str, dict[int, Sender]] = {}


class StepClock:
    def __init__(self, max_holds: Mapping[str, int | None], state: ClockState) -> None:
        """`max_holds` has each input's `max_hold`, or None for an input that is another step."""
        self._max_holds, self.state = max_holds, state
        for stream in max_holds:
            state.senders.setdefault(stream, {})
        self.lulls = self._common_lulls()

    @property
    def time(self) -> int:
        return self.state.clock

    @property
    def idle(self) -> bool:
        return all(sender.pace == Pace.IDLE or sender.clock == END for _, _, sender in self.senders())

    def senders(self) -> Iterator[tuple[str, int, Sender]]:
        """Every partition of every input. One that has not been heard holds the clock."""
        for stream, heard in self.state.senders.items():
            # Partition 0 always exists, so it has the last word when a topic is made anew with fewer partitions.
            for partition in range(heard[0].partitions if 0 in heard else 1):
                yield stream, partition, heard.get(partition) or Sender()

    def hear(self, signal: Signal, due: int | None) -> None:
        """`due` is when the step next emits, which tells whether a slow sender is in the way."""
        sender = self.state.senders[signal.stream].setdefault(signal.partition, Sender())
        if signal.clock != END:
            self.state.last = max(self.state.last, signal.clock)
        was_idle = sender.pace == Pace.IDLE
        sender.partitions, sender.clock = signal.partitions, max(sender.clock, signal.clock)
        sender.lulls = [*sender.lulls, *signal.lulls][-MOST_LULLS:]
        if signal.pace != Pace.UNKNOWN or was_idle:
            sender.pace = signal.pace
        if signal.pace == Pace.IDLE:
            self._stand_aside(signal.stream, sender, signal.elapsed if was_idle and self.idle else 0)
        elif signal.pace == Pace.CAUGHT_UP and not was_idle:
            in_the_way = due is not None and sender.clock < due <= self._highest(signal.stream)
            sender.held = sender.held + signal.elapsed if in_the_way else 0
            if in_the_way and sender.held >= (self._max_holds[signal.stream] or 0):
                self._stand_aside(signal.stream, sender, 0)
        elif signal.pace == Pace.BEHIND or was_idle:
            sender.held, sender.offered, sender.allowed = 0, NEVER, NEVER

    def settle(self) -> int:
        """Moves the clock after the signals of a batch. It never goes back."""
        self.state.clock = max(self.time, min(sender.reach for _, _, sender in self.senders()))
        self.lulls = self._common_lulls()
        return self.time

    def _common_lulls(self) -> list[Lull]:
        """A sender that has fallen silent shares any lull that the others end."""
        common = [(NEVER, END)]
        for _, _, sender in self.senders():
            own = [*sender.lulls, (sender.clock, END)]
            overlaps = ((max(one[0], other[0]), min(one[1], other[1])) for one in common for other in own)
            common = [(start, end) for start, end in overlaps if end - start > SHORTEST_LULL]
        return [(start, end) for start, end in common if start > NEVER and end < END]

    def _stand_aside(self, stream: str, sender: Sender, quiet: int) -> None:
        sender.allowed = sender.offered
        ticked = sender.offered + quiet if sender.offered != NEVER else NEVER
        sender.offered = max(ticked, self._highest(stream))

    def _highest(self, stream: str) -> int:
        # The partitions of a step share their senders, so one that lags its siblings may still emit.
        is_step = self._max_holds[stream] is None
        clocks = [s.clock for name, _, s in self.senders() if s.clock != END and not (is_step and name == stream)]
        return max([self.time, *clocks])
