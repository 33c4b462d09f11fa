"""What a file of cases may say."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from streams.events.settings import DAY, Duration, OneOrMore, Settings
from streams.pipeline.source import parse_moment

DEAD_LETTERS = "dead_letters"
NOTHING = "nothing"
VERBS = ("send", "wait", "restart", "finish", "expect", "documents", "counts")
MOST_EVENTS, MOST_PARTITIONS, LONGEST_WAIT = 1_000_000, 64, DAY

Event = dict[str, Any]


def _message(written: object) -> object:
    if isinstance(written, dict | bytes):
        return written
    if isinstance(written, str):
        return written.encode(errors="surrogatepass")
    raise ValueError("an event is a mapping, or a message's text in quotes")


def _expected(written: object) -> object:
    if written == NOTHING:
        return []
    if type(written) is int and written >= 0:
        return written
    events = written if isinstance(written, list) else [written]
    if all(isinstance(event, dict) for event in events):
        return events
    raise ValueError(f"expected a list of events, how many there are, or `{NOTHING}`")


def _outputs(written: object) -> object:
    if written == NOTHING:
        return {}
    if isinstance(written, dict) and written:
        return written
    raise ValueError(f"name the outputs, as in {{totals: [EVENT…]}}, or write `{NOTHING}`")


def _pipeline(written: object) -> object:
    if isinstance(written, str | dict | None):
        return written
    raise ValueError("should be the name of a pipeline file, or a pipeline")


Message = Annotated[Event | bytes, BeforeValidator(_message)]
Expected = Annotated[list[Event] | int, BeforeValidator(_expected)]
GivenPipeline = Annotated[str | dict[str, Any] | None, BeforeValidator(_pipeline)]


class Action(Settings):
    send: dict[str, OneOrMore[Message]] | None = None
    """Events by source."""
    partition: int = Field(0, ge=0)
    """The partition that gets them."""
    times: int = Field(1, ge=1)
    """How often they are sent."""
    every: Duration = 0
    """How much later their times are each time."""
    wait: Duration | None = None
    """Lets this much time pass with no events."""
    restart: GivenPipeline = None
    """Loses all memory and starts again, with an edited pipeline if one is given."""
    finish: None = None
    """Ends the input, which closes every open window."""
    expect: Annotated[dict[str, Expected], BeforeValidator(_outputs)] | None = None
    """By output, all that it has given since it was last checked."""
    documents: dict[str, Expected] | None = Field(None, min_length=1)
    """By step, its documents as they now stand."""
    counts: dict[str, dict[str, int]] | None = Field(None, min_length=1)
    """By source, step or sink, what it has counted since the case began."""

    @property
    def verb(self) -> str:
        return next(verb for verb in VERBS if verb in self.model_fields_set)

    @model_validator(mode="before")
    @classmethod
    def _bare_word(cls, written: object) -> object:
        return {written: None} if isinstance(written, str) else written

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if len(self.model_fields_set.intersection(VERBS)) != 1:
            raise ValueError(f"an action is one of {', '.join(VERBS)}; start each with a dash of its own")
        if self.verb not in ("restart", "finish") and getattr(self, self.verb) is None:
            raise ValueError(f"`{self.verb}` needs a value")
        if self.send is None and (extra := sorted(self.model_fields_set - {self.verb})):
            raise ValueError(f"`{extra[0]}` goes with `send`")
        if self.send and self.times * sum(map(len, self.send.values())) > MOST_EVENTS:
            raise ValueError(f"one `send` takes at most {MOST_EVENTS:,} events")
        if self.wait and self.wait > LONGEST_WAIT:
            raise ValueError("a wait lasts at most 1d; an event with a later time moves the clock any distance at once")
        return self


class Setting(Settings):
    """Given for a whole file, or for one case."""

    pipeline: GivenPipeline = None
    """A pipeline file, relative to this one, or the pipeline itself."""
    partitions: int = Field(1, ge=1, le=MOST_PARTITIONS)
    """How many partitions each source and step has."""
    start: Annotated[int, BeforeValidator(parse_moment)] = Field("2100-01-01T00:00:00Z")  # type: ignore[assignment]
    """The wall clock's time at first. The default is fixed, and later than any real event."""


class CaseSettings(Setting):
    name: str = Field(min_length=1)
    """What the case shows."""
    do: tuple[Action, ...]
    """Its actions, in order."""


class FileSettings(Setting):
    cases: tuple[Any, ...] = Field(min_length=1)
    """Each is checked by itself, so that a mistake in one hides none in the others."""
