"""The fold of `evaluate: {custom: ...}`."""

from collections.abc import Sequence

import polars as pl

from streams.steps.scripts.engine import check_syntax, runtime_source
from streams.steps.scripts.outcome import Outcome
from streams.steps.scripts.sandbox import Sandbox


class JavaScriptFold:
    """Folds with the script's `aggregateEvent`. Raises ValueError, with the line, for a script that does not load."""

    def __init__(self, source: str) -> None:
        check_syntax(source)
        script = f'function () {{ {source}\n;return typeof aggregateEvent === "function" && aggregateEvent; }}'
        self._sandbox = Sandbox(runtime_source("fold"), [script])

    def fold(self, states: Sequence[bytes | None], groups: pl.Series, events: pl.Series) -> Outcome:
        return self._sandbox.fold("fold", states, groups, events)[0]

    def results(self, states: Sequence[bytes]) -> Outcome:
        return self._sandbox.map("results", states)
