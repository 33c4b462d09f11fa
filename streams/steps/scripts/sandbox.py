"""The one JavaScript sandbox: QuickJS with no files or network, entered a batch at a time."""

import re
import threading
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import accumulate, chain
from typing import Any

import msgspec
import quickjs  # type: ignore[import-untyped]

from streams.steps.scripts.outcome import (
    MEMORY_LIMIT_BYTES,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    STATE_LIMIT_BYTES,
    TIME_LIMIT_SECONDS,
    Failure,
    Outcome,
    rows_by_group,
)

_SEPARATOR = b"\x1e"  # JSON text cannot contain it
_SLICE_SECONDS = 0.05
_SECONDS_PER_BYTE = 2e-6  # more time for a large state, which takes long to load and sort
_CALL_BYTES = 4 << 20
_LIMITS = {"text": STATE_LIMIT_BYTES, "sliceMillis": _SLICE_SECONDS * 1000, "memoryReason": OUT_OF_MEMORY}


def runtime_source(*names: str, package: str = "streams.steps.scripts") -> str:
    """The JavaScript files of these names in a package's `js` folder."""
    return "\n".join((files(package) / "js" / f"{name}.js").read_text(encoding="utf-8") for name in names)


def check_syntax(source: str) -> None:
    """Raise ValueError, with the line, unless `source` is a strict JavaScript program."""
    try:
        quickjs.Context().compile(f'"use strict";{source}', "script")
    except quickjs.JSException as error:
        raise ValueError(_describe(error)) from None


def evaluate_trusted(source: str) -> str:
    """The text that a runtime's own JavaScript ends with. Never for a user's script: there are no limits."""
    return str(quickjs.Context().eval(f'"use strict";{runtime_source("values")}\n{source}'))


class Sandbox:
    """Runs the tasks that `runtime` makes of `scripts`.

    `runtime` is trusted, and defines `tasksOf(scripts, settings)`. Each script is a function expression, and sees
    nothing of the runtime but what it is passed. Raises ValueError if the scripts fail to load.
    """

    def __init__(self, runtime: str, scripts: Sequence[str], settings: object = None) -> None:
        self._program = (
            f'"use strict";(function (settings, ...scripts) {{ {runtime_source("lockdown", "values", "batch")}\n'
            f"{runtime}\nlockDown();"
            f"return batchRunner(tasksOf(scripts, parseJson(settings)), {msgspec.json.encode(_LIMITS).decode()}); }})"
        )
        self._scripts = scripts
        self._settings = msgspec.json.encode(settings).decode()
        self._thread = threading.local()  # QuickJS crashes when a second thread enters a context
        self._engine()

    def fold(
        self, task: str, states: Sequence[bytes | None], groups: Sequence[int], inputs: Sequence[bytes]
    ) -> Outcome:
        """Step `states[groups[row]]` by each input, in order."""
        jobs = rows_by_group(groups)
        order = [row for rows in jobs.values() for row in rows]
        sizes = [len(rows) for rows in jobs.values()]
        ran = self._run(task, sizes, [states[group] or b"" for group in jobs], [inputs[row] for row in order])
        values = list(states)
        for group, value in zip(jobs, ran.values, strict=True):
            values[group] = value
        return Outcome(values, sorted(Failure(order[row], reason) for row, reason in ran.failures))

    def map(self, task: str, inputs: Sequence[bytes]) -> Outcome:
        """Give one output for each input."""
        return self._run(task, [1] * len(inputs), [b""] * len(inputs), inputs)

    def _run(self, task: str, sizes: list[int], states: list[bytes], inputs: Sequence[bytes]) -> Outcome:
        outcome = Outcome([], [])
        starts = [0, *accumulate(sizes)]
        for first, last in _calls(0, len(sizes), starts, states, inputs):
            engine = self._engine()
            offset = starts[first]
            for failures, outputs in engine.run(
                task, sizes[first:last], states[first:last], inputs[offset : starts[last]]
            ):
                outcome.values.extend([output or None for output in outputs])
                outcome.failures.extend(Failure(offset + row, reason) for row, reason in failures)
            if engine.has_leftovers():
                del self._thread.engine
        return outcome

    def _engine(self) -> "_Engine":
        if not hasattr(self._thread, "engine"):
            self._thread.engine = _Engine(self._program, self._scripts, self._settings)
        engine: _Engine = self._thread.engine
        return engine


class _Engine:
    """One QuickJS context, holding the batch runner of `js/batch.js`."""

    def __init__(self, program: str, scripts: Sequence[str], settings: str) -> None:
        self._context = context = quickjs.Context()
        context.set_memory_limit(MEMORY_LIMIT_BYTES)
        context.set_time_limit(TIME_LIMIT_SECONDS + _SLICE_SECONDS)
        try:
            functions = [context.eval_bytecode(context.compile(f'"use strict";({s})', "script")) for s in scripts]
            runner = context.eval(program)(settings, *functions)
        except quickjs.JSException as error:
            raise ValueError(_describe(error)) from None
        self._begin, self._work, self._blame, self._collect = map(runner, ("begin", "work", "blame", "collect"))

    def run(
        self, task: str, sizes: list[int], states: list[bytes], inputs: Sequence[bytes]
    ) -> Iterator[tuple[list[Any], list[bytes]]]:
        texts = [_SEPARATOR.join(parts).decode(errors="replace") for parts in (states, inputs)]
        self._unlimited(self._begin, task, msgspec.json.encode(sizes).decode(), *texts)
        # The batch itself is not the script's memory. A character takes up to two bytes.
        allowance = MEMORY_LIMIT_BYTES + 4 * sum(map(len, texts)) + 64 * len(inputs)
        largest = max(map(len, chain(states, inputs)))
        seconds = TIME_LIMIT_SECONDS + _SLICE_SECONDS + largest * _SECONDS_PER_BYTE
        done = False
        while not done:
            self._context.set_memory_limit(allowance)
            self._context.set_time_limit(seconds)
            try:
                self._work()
            except quickjs.JSException as error:
                self._unlimited(self._blame, _describe(error))
            head, *outputs = self._unlimited(self._collect).encode().split(_SEPARATOR)
            done, failures = msgspec.json.decode(head)
            if any(reason == OUT_OF_MEMORY for _, reason in failures):
                self._context.gc()
            yield failures, outputs

    def has_leftovers(self) -> bool:
        """Whether an `await` queued work, which would hold its memory for ever."""
        try:
            return bool(self._context.execute_pending_job())
        except quickjs.JSException:
            return True

    def _unlimited(self, function: Any, *arguments: str) -> Any:
        """Call the runner's own bookkeeping, which must not fail for what a script has used."""
        self._context.set_memory_limit(-1)
        self._context.set_time_limit(-1)
        return function(*arguments)


def _calls(
    first: int, last: int, starts: list[int], states: list[bytes], inputs: Sequence[bytes]
) -> Iterator[tuple[int, int]]:
    """Halve a range of jobs until each part is small enough to enter the sandbox at once."""
    size = sum(map(len, states[first:last])) + sum(map(len, inputs[starts[first] : starts[last]]))
    if size > _CALL_BYTES and last - first > 1:
        middle = (first + last) // 2
        yield from _calls(first, middle, starts, states, inputs)
        yield from _calls(middle, last, starts, states, inputs)
    elif last > first:
        yield first, last


def _describe(error: Exception) -> str:
    message, _, stack = str(error).partition("\n")
    if message == "InternalError: interrupted":
        return OUT_OF_TIME
    if message in ("InternalError: out of memory", "null"):
        return OUT_OF_MEMORY
    line = re.search(r"\bscript:(\d+)", stack)
    return f"line {line[1]}: {message}" if line else message
