"""The settings of one alert."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from streams.events.language.conditions import AlertCondition
from streams.events.settings import DAY, Duration, Settings, parse_duration

MOST_EXPECTED = 100_000
FORGET = 7 * DAY


def _repeat(written: object) -> object:
    if written == "never":
        return written
    if not (repeat := parse_duration(written)):
        raise ValueError("repeat is a duration above 0, or never")
    return repeat


Positive = Annotated[Duration, Field(gt=0)]
Repeat = Annotated[int | Literal["never"], BeforeValidator(_repeat), WithJsonSchema({"type": ["string", "number"]})]


class AlertSettings(Settings):
    """An alert on a window's results (`when`) or on a key's silence (`absent`). A bare condition stands for `when`."""

    when: AlertCondition | None = None
    """The condition that is a breach."""
    check: Literal["auto", "every_event", "close"] = "auto"
    """`auto` fires at the event that crosses the line if later events would not undo it, and otherwise at close."""
    clear: AlertCondition | None = None
    """The incident resolves only when a later window meets this. By default, when one is out of breach."""
    lasting: Duration = Field(0, alias="for")
    """Fires only when consecutive windows that cover this long have closed in breach."""
    repeat: Repeat | None = None
    """A key fires at most once in this time, or with `never` once for each incident. By default, the interval."""
    absent: Positive | None = None
    """Fires when a key has sent nothing for longer than this."""
    expect: list[Any] = Field([], max_length=MOST_EXPECTED)
    """Keys that must appear even if they never have: each a value, or a list or object of group values."""
    forget: Positive | None = None
    """A key that is silent for this long is retired, and its incident resolved. By default 7d, or twice `absent`."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.when is None) == (self.absent is None):
            raise ValueError("an alert has either when (a condition) or absent (a duration)")
        kind, others = ("when", ["expect", "forget"]) if self.when else ("absent", ["check", "clear", "lasting"])
        if misplaced := [name.replace("lasting", "for") for name in others if name in self.model_fields_set]:
            raise ValueError(f"{misplaced[0]} does not go with {kind}")
        if self.absent and self.forget and self.forget <= self.absent:
            raise ValueError("forget must be longer than absent, or the alert could never fire")
        if self.lasting and self.check == "every_event":
            raise ValueError("for counts windows that have closed, so it does not go with check: every_event")
        return self


def _long_form(written: object) -> object:
    bare = isinstance(written, str) or (isinstance(written, dict) and written and set(written) <= {"all", "any", "not"})
    return {"when": written} if bare else written


Alert = Annotated[AlertSettings, BeforeValidator(_long_form, json_schema_input_type=AlertSettings | AlertCondition)]
