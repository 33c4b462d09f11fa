"""The settings of an `aggregate` step."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from streams.events.paths import Path
from streams.events.settings import Duration, OneOrMore, duration
from streams.steps.aggregate.alerts.rules import RuleMaker
from streams.steps.aggregate.alerts.settings import Alert
from streams.steps.aggregate.columns import ALERTS, LATE, SERIAL, START
from streams.steps.aggregate.documents import Documents, check_fields
from streams.steps.aggregate.evaluate import Evaluate, fingerprint_of, formula_of
from streams.steps.aggregate.late import LateEvents
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.step import Aggregate
from streams.steps.aggregate.windows import Session, Window
from streams.steps.contract import RESULTS, Context, Step, StepSettings

MOST_FILLED = 100_000


class AggregateSettings(StepSettings):
    """Groups events into windows of time, gives a result for each, and raises alerts."""

    outputs: ClassVar[tuple[str, ...]] = (RESULTS, ALERTS, LATE)
    takes_revisions: ClassVar[bool] = False

    type: Literal["aggregate"]
    group_by: OneOrMore[Path] = Field(default=(".name", ".namespace", ".tags"))  # type: ignore[arg-type]
    """The fields whose values make a group. `[]` is one group for all events."""
    window: Window
    """How events are divided in time."""
    grace: Duration = duration("30s")
    """How long a window waits, past its end, for events that come out of order."""
    evaluate: Evaluate
    """What to work out for each window: an operation on metrics, a scripted fold, or named results."""
    field: Path | None = None
    """What an operation such as `sum` reads, in place of `.value.value`."""
    fill: Duration = duration("0s")
    """Goes on giving empty windows for this long after a key's last window with events."""
    alerts: dict[str, Alert] = Field(default_factory=dict)
    """Alerts by name. They go to the step's `alerts` output."""

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.field and not isinstance(self.evaluate, str):
            raise ValueError("field goes with an operation such as sum; named results and scripts name their own")
        if self.fill and isinstance(self.window, Session):
            raise ValueError("fill needs tumbling or sliding windows: there are no empty sessions")
        if self.fill > MOST_FILLED * self.window.grid.slide:
            raise ValueError(f"fill gives at most {MOST_FILLED:,} empty windows after a key's last event")
        formula = formula_of(self.evaluate, self.field)
        check_fields(self.group_by, formula.fields)
        RuleMaker(self.window, self.group_by, formula).rules(self.alerts)
        return self

    def build(self, context: Context) -> Step:
        formula = formula_of(self.evaluate, self.field)
        window_id = [START, SERIAL] if isinstance(self.window, Session) else [START]
        plan = Plan(
            window=self.window,
            grace=self.grace,
            fill=self.fill,
            formula=formula,
            documents=Documents(context, self.group_by, formula, window_id),
            late=LateEvents(self.group_by, self.grace, are_read=LATE in context.read_outputs),
            rules=RuleMaker(self.window, self.group_by, formula).rules(self.alerts),
            partitions=context.partitions,
        )
        fingerprint = self.model_dump(mode="json", include={"group_by", "window", "field"})
        return Aggregate(plan, self.group_by, fingerprint | {"evaluate": fingerprint_of(self.evaluate)})
