"""The settings of an `aggregate` step."""

from typing import ClassVar, Literal

from pydantic import Field

from streams.events.paths import Path
from streams.events.settings import Duration, OneOrMore, duration
from streams.steps.aggregate.columns import ALERTS, LATE
from streams.steps.aggregate.documents import Documents
from streams.steps.aggregate.evaluate import Evaluate, fingerprint_of, formula_of
from streams.steps.aggregate.late import LateEvents
from streams.steps.aggregate.plan import Plan
from streams.steps.aggregate.step import Aggregate
from streams.steps.aggregate.windows import Sliding, Tumbling
from streams.steps.contract import RESULTS, Context, Step, StepSettings


class AggregateSettings(StepSettings):
    """Groups events into windows of time, gives a result for each, and raises alerts."""

    outputs: ClassVar[tuple[str, ...]] = (RESULTS, ALERTS, LATE)
    takes_revisions: ClassVar[bool] = False

    type: Literal["aggregate"]
    group_by: OneOrMore[Path] = Field(default=(".name", ".namespace", ".tags"))  # type: ignore[assignment]
    """The fields whose values make a group. `[]` is one group for all events."""
    window: Tumbling | Sliding = Field(discriminator="type")
    """How events are divided in time."""
    grace: Duration = duration("30s")
    """How long a window waits, past its end, for events that come out of order."""
    evaluate: Evaluate
    """What to work out for each window."""
    field: Path | None = None
    """What an operation such as `sum` reads, in place of `.value.value`."""

    def build(self, context: Context) -> Step:
        formula = formula_of(self.evaluate, self.field)
        late = LateEvents(self.group_by, self.grace, are_read=LATE in context.read_outputs)
        plan = Plan(formula, Documents(context, self.group_by, formula), late, self.grace)
        fingerprint = self.model_dump(mode="json", include={"group_by", "window", "field"})
        fingerprint["evaluate"] = fingerprint_of(self.evaluate)
        return Aggregate(plan, self.window.grid, self.group_by, fingerprint)
