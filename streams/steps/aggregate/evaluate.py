"""The `evaluate` setting: an operation on metrics, a scripted fold, or named results."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Tag, model_validator

from streams.events.paths import Path
from streams.events.settings import Settings
from streams.steps.accumulators.metrics import TYPE, VALUE, Evaluation, Label, metric_results
from streams.steps.accumulators.named import NamedResults
from streams.steps.accumulators.results import Results
from streams.steps.accumulators.totals import Count
from streams.steps.aggregate.fold import Folded
from streams.steps.aggregate.formula import Accumulated, Formula
from streams.steps.scripts import Fold, JavaScriptFold, PythonFold

Operation = Literal[Evaluation, "count"]


class Script(Settings):
    """A fold. The window's first event is `accum`, the script runs from the second on, and the last is the result."""

    custom: str | None = None
    """JavaScript that defines `aggregateEvent(accum, event, metadata, annotations)`."""
    python: str | None = None
    """A Python function with the same arguments, as `module:function`."""

    @cached_property
    def fold(self) -> Fold:
        return JavaScriptFold(self.custom) if self.custom is not None else PythonFold(self.python or "")

    @model_validator(mode="after")
    def _loads(self) -> Self:
        if (self.custom is None) == (self.python is None):
            raise ValueError("a fold is either custom or python")
        _ = self.fold
        return self


def _form(written: object) -> str:
    if not isinstance(written, dict):
        return (
            "script" if isinstance(written, Script) else "results" if isinstance(written, NamedResults) else "operation"
        )
    return "script" if any(isinstance(written.get(name), str) for name in Script.model_fields) else "results"


Evaluate = Annotated[
    Annotated[Operation, Tag("operation")] | Annotated[Script, Tag("script")] | Annotated[NamedResults, Tag("results")],
    Discriminator(_form),
]


def formula_of(evaluate: Evaluate, field: Path | None) -> Formula:
    if isinstance(evaluate, Script):
        return Folded(evaluate.fold)
    if isinstance(evaluate, NamedResults):
        return Accumulated(evaluate.build())
    if evaluate == "count":
        return Accumulated(Results({TYPE: Label("type", TYPE, "counter"), VALUE: Count("metric", field)}))
    return Accumulated(metric_results(evaluate, field or VALUE))


def fingerprint_of(evaluate: Evaluate) -> object:
    """A script may be edited, since it reads the same kind of `accum`."""
    if isinstance(evaluate, Script):
        return "python" if evaluate.custom is None else "custom"
    return evaluate.fingerprint() if isinstance(evaluate, NamedResults) else evaluate
