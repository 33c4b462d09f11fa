"""The one JavaScript sandbox. It cuts a batch into calls of the engine, and gathers what they give."""

import threading
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from streams.steps.scripts.engine import Engine
from streams.steps.scripts.outcome import Failure, Outcome

Numbers = NDArray[np.int64]

_CALL_BYTES = 4 << 20


class Sandbox:
    """Runs the tasks that `runtime` makes of `scripts`.

    `runtime` is trusted, and defines `tasksOf(scripts, settings)`. Each script is a function expression, and sees
    nothing of the runtime but what it is passed. Raises ValueError if the scripts fail to load.
    """

    def __init__(self, runtime: str, scripts: Sequence[str], settings: object = None) -> None:
        self._runtime, self._scripts = runtime, scripts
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

    def _engine(self) -> Engine:
        if not hasattr(self._thread, "engine"):
            self._thread.engine = Engine(self._runtime, self._scripts, self._settings)
        engine: Engine = self._thread.engine
        return engine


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
