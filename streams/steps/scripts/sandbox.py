"""The one JavaScript sandbox: QuickJS with no files or network, entered a batch at a time."""

import re
import threading
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
import polars as pl
import quickjs  # type: ignore[import-untyped]
from numpy.typing import NDArray

from streams.steps.scripts.outcome import (
    MEMORY_LIMIT_BYTES,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    STATE_LIMIT_BYTES,
    TIME_LIMIT_SECONDS,
    Failure,
    Outcome,
)

Numbers = NDArray[np.int64]

_SEPARATOR = "\x1e"  # JSON text cannot contain it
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
        shared = runtime_source("lockdown", "values", "state", "batch")
        self._program = (
            f'"use strict";(function (settings, ...scripts) {{ {shared}\n{runtime}\nlockDown();'
            f"return batchRunner(tasksOf(scripts, parseJson(settings)), {msgspec.json.encode(_LIMITS).decode()}); }})"
        )
        self._scripts = scripts
        self._settings = msgspec.json.encode(settings).decode()
        self._thread = threading.local()  # QuickJS crashes when a second thread enters a context
        self._engine()

    def fold(
        self, task: str, states: Sequence[bytes | None], groups: pl.Series, inputs: pl.Series
    ) -> tuple[Outcome, Outcome]:
        """Step `states[groups[row]]` by each input, in order. Gives the new states, and the result of each."""
        owners = groups.cast(pl.Int64).to_numpy()
        order, sizes = owners.argsort(stable=True), np.bincount(owners, minlength=len(states))
        stepped, results = self._run(task, sizes, _texts(states), inputs.gather(order))
        values = [new or old for new, old in zip(stepped.values, states, strict=True)]
        return Outcome(values, sorted(Failure(int(order[row]), reason) for row, reason in stepped.failures)), results

    def map(self, task: str, texts: pl.Series | Sequence[bytes]) -> Outcome:
        """Give one result for each text."""
        return self._run(task, np.zeros(len(texts), np.int64), _texts(texts), _texts([]))[1]

    def _run(self, task: str, sizes: Numbers, texts: pl.Series, inputs: pl.Series) -> tuple[Outcome, Outcome]:
        stepped, results = Outcome([], []), Outcome([], [])
        text_sizes, input_sizes = (each.str.len_bytes().to_numpy() for each in (texts, inputs))
        largest, starts = int(max(text_sizes.max(initial=0), input_sizes.max(initial=0))), _starts(sizes)
        for first, last in _calls(_starts(text_sizes) + _starts(input_sizes)[starts]):
            engine, offset = self._engine(), int(starts[first])
            engine.begin(task, sizes[first:last].tolist(), texts[first:last], inputs[offset : int(starts[last])])
            for failed_inputs, failed_results, outputs in engine.run(largest):
                stepped.values.extend([text or None for text in outputs[::2]])
                results.values.extend([text or None for text in outputs[1::2]])
                stepped.failures.extend(Failure(offset + row, reason) for row, reason in failed_inputs)
                results.failures.extend(Failure(first + job, reason) for job, reason in failed_results)
            if engine.has_leftovers():
                del self._thread.engine
        return stepped, results

    def _engine(self) -> "_Engine":
        if not hasattr(self._thread, "engine"):
            self._thread.engine = _Engine(self._program, self._scripts, self._settings)
        engine: _Engine = self._thread.engine
        return engine


class _Engine:
    """One QuickJS context, holding the batch runner of `js/batch.js`."""

    def __init__(self, program: str, scripts: Sequence[str], settings: str) -> None:
        self._context = context = quickjs.Context()
        self._allowance = MEMORY_LIMIT_BYTES
        context.set_memory_limit(MEMORY_LIMIT_BYTES)
        context.set_time_limit(TIME_LIMIT_SECONDS + _SLICE_SECONDS)
        try:
            functions = [context.eval_bytecode(context.compile(f'"use strict";({s})', "script")) for s in scripts]
            runner = context.eval(program)(settings, *functions)
        except quickjs.JSException as error:
            raise ValueError(_describe(error)) from None
        self._begin, self._work, self._blame, self._collect = map(runner, ("begin", "work", "blame", "collect"))

    def begin(self, task: str, sizes: list[int], texts: pl.Series, inputs: pl.Series) -> None:
        joined = [parts.str.join(_SEPARATOR).item() for parts in (texts, inputs)]
        self._unlimited(self._begin, task, msgspec.json.encode(sizes).decode(), *joined)
        # The batch itself is not the script's memory. A character takes up to two bytes.
        self._allowance = MEMORY_LIMIT_BYTES + 4 * sum(map(len, joined)) + 64 * (len(texts) + len(inputs))

    def run(self, largest: int) -> Iterator[tuple[list[Any], list[Any], list[bytes]]]:
        """For each slice of time: the inputs and the results that failed, and the outputs."""
        done, stored = False, 0
        while not done:
            self._context.set_memory_limit(self._allowance)
            self._context.set_time_limit(TIME_LIMIT_SECONDS + _SLICE_SECONDS + max(largest, stored) * _SECONDS_PER_BYTE)
            try:
                self._work()
            except quickjs.JSException as error:
                self._unlimited(self._blame, _describe(error))
            head, *outputs = self._unlimited(self._collect).encode().split(_SEPARATOR.encode())
            done, stored, failed_inputs, failed_results = msgspec.json.decode(head)
            if any(reason == OUT_OF_MEMORY for _, reason in failed_inputs + failed_results):
                self._context.gc()
            yield failed_inputs, failed_results, outputs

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


def _texts(given: pl.Series | Sequence[bytes | None]) -> pl.Series:
    texts = given if isinstance(given, pl.Series) else pl.Series(given, dtype=pl.Binary).cast(pl.String)
    return texts.fill_null("") if texts.has_nulls() else texts


def _starts(sizes: Numbers) -> Numbers:
    """Where each of these begins if they are laid end to end, and where the last one ends."""
    return np.concatenate([[0], sizes.cumsum(dtype=np.int64)])


def _calls(before: Numbers) -> Iterator[tuple[int, int]]:
    """Ranges of jobs that are small enough to enter the sandbox at once, from the bytes before each and in all."""
    first = 0
    while first < len(before) - 1:
        last = max(first + 1, int(before.searchsorted(before[first] + _CALL_BYTES, "right")) - 1)
        yield first, last
        first = last


def _describe(error: Exception) -> str:
    message, _, stack = str(error).partition("\n")
    if message == "InternalError: interrupted":
        return OUT_OF_TIME
    if message in ("InternalError: out of memory", "null"):
        return OUT_OF_MEMORY
    line = re.search(r"\bscript:(\d+)", stack)
    return f"line {line[1]}: {message}" if line else message
