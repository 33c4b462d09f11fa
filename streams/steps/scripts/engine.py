"""QuickJS with no files or network, held to the limits on time and memory."""

import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import msgspec
import polars as pl
import quickjs  # type: ignore[import-untyped]

from streams.steps.scripts.outcome import (
    MEMORY_LIMIT_BYTES,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    STATE_LIMIT_BYTES,
    TIME_LIMIT_SECONDS,
    TOO_LARGE,
)

_SEPARATOR = "\x1e"  # JSON text cannot contain it
_SLICE_SECONDS = 0.05
_SECONDS_PER_BYTE = 2e-6  # more time for a large state, which takes long to load and sort
_LIMITS = {
    "text": STATE_LIMIT_BYTES,
    "sliceMillis": _SLICE_SECONDS * 1000,
    "sizeReason": TOO_LARGE,
    "memoryReason": OUT_OF_MEMORY,
}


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


class Engine:
    """One QuickJS context, holding the batch runner of `js/batch.js`."""

    def __init__(self, runtime: str, scripts: Sequence[str], settings: str) -> None:
        self._context = context = quickjs.Context()
        self._allowance = MEMORY_LIMIT_BYTES
        context.set_memory_limit(MEMORY_LIMIT_BYTES)
        context.set_time_limit(TIME_LIMIT_SECONDS + _SLICE_SECONDS)
        try:
            functions = [context.eval_bytecode(context.compile(f'"use strict";({s})', "script")) for s in scripts]
            runner = context.eval(_program(runtime))(settings, *functions)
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


def _program(runtime: str) -> str:
    """A function of the settings and the scripts, which gives the batch runner."""
    shared = runtime_source("lockdown", "values", "state", "batch")
    return (
        f'"use strict";(function (settings, ...scripts) {{ {shared}\n{runtime}\nlockDown();'
        f"return batchRunner(tasksOf(scripts, parseJson(settings)), {msgspec.json.encode(_LIMITS).decode()}); }})"
    )


def _describe(error: Exception) -> str:
    message, _, stack = str(error).partition("\n")
    if message == "InternalError: interrupted":
        return OUT_OF_TIME
    if message in ("InternalError: out of memory", "null"):
        return OUT_OF_MEMORY
    line = re.search(r"\bscript:(\d+)", stack)
    return f"line {line[1]}: {message}" if line else message
