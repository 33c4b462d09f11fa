"""Plays a case on a rig, and says where it first went wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from streams.cases.comparing import compare
from streams.cases.loading import Case, Move, outputs_of
from streams.cases.model import DEAD_LETTERS, Event
from streams.cases.series import series
from streams.events.errors import Failure, Mistake
from streams.pipeline.graph import Pipeline
from streams.pipeline.mistakes import suggestion


class Rig(Protocol):
    """What runs the pipeline: a `Run`, or anything else whose calls return once their effects are committed."""

    def send(self, source: str, events: Iterable[Event | bytes], *, partition: int = 0) -> None: ...
    def wait(self, duration: str | float) -> None: ...
    def restart(self, pipeline: Pipeline | None = None) -> None: ...
    def finish(self) -> None: ...
    def output(self, name: str) -> list[Event]: ...
    def documents(self, name: str) -> list[Event]: ...
    def counts(self, name: str) -> Counter[str]: ...
    @property
    def dead_letters(self) -> list[Event]: ...


def play(case: Case, rig: Rig) -> list[str]:
    """The lines that tell how the case failed; none if it passed."""
    player = _Player(case, rig)
    for move in case.moves:
        try:
            if failure := list(player.make(move)):
                return failure + (["and these dead letters came:", *lines] if (lines := player.stray_letters()) else [])
        except (Mistake, Failure) as error:
            return [f"{case.where(move.place)}: {error}"]
    lines = player.stray_letters()
    return [f"{case.where(case.place)}: dead letters that no `expect` names", *lines] if lines else []


class _Player:
    def __init__(self, case: Case, rig: Rig) -> None:
        self._case, self._rig = case, rig
        self._checked: Counter[str] = Counter()

    def make(self, move: Move) -> Iterator[str]:
        action, rig = move.action, self._rig
        if action.send is not None:
            for name, events in action.send.items():
                source = move.pipeline.sources[name].source.settings
                rig.send(name, series(events, action, source), partition=action.partition)
        elif action.wait is not None:
            rig.wait(f"{action.wait}ms")
        elif action.expect is not None:
            everything = {name: list[Event]() for name in (*outputs_of(move.pipeline), DEAD_LETTERS)}
            for name, expected in (action.expect or everything).items():
                yield from self._judge(move, name, expected, self._news(name))
        elif action.documents is not None:
            for name, expected in action.documents.items():
                yield from self._judge(move, name, expected, rig.documents(name))
        elif action.counts is not None:
            for name, counts in action.counts.items():
                yield from self._judge_counts(move, name, counts)
        elif action.verb == "restart":
            rig.restart(move.pipeline)
        else:
            rig.finish()

    def stray_letters(self) -> list[str]:
        return [f"  {line}" for line in compare([], self._news(DEAD_LETTERS))]

    def _news(self, name: str) -> list[Event]:
        events = self._rig.dead_letters if name == DEAD_LETTERS else self._rig.output(name)
        checked, self._checked[name] = self._checked[name], len(events)
        return events[checked:]

    def _judge(self, move: Move, name: str, expected: Sequence[Event] | int, came: Sequence[Event]) -> Iterator[str]:
        if lines := compare(expected, came):
            count = expected if isinstance(expected, int) else len(expected)
            yield f"{self._case.where((*move.place, name))}: {name}: {count or 'nothing'} expected, {len(came)} came"
            yield from (f"  {line}" for line in lines)

    def _judge_counts(self, move: Move, name: str, expected: Mapping[str, int]) -> Iterator[str]:
        counted = self._rig.counts(name)
        for what, count in expected.items():
            if counted[what] != count:
                hint = "" if what in counted else suggestion(what, counted)
                where = self._case.where((*move.place, name, what))
                yield f"{where}: {name}: {what} is {counted[what]}, not {count}{hint}"
