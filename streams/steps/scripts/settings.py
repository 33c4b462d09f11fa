"""A transform's scripts as they are written in its request. Each is compiled when it is validated."""

from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from streams.steps.scripts.compiled import Compiled, compile_script
from streams.steps.scripts.runners import EventRunner, MetricRunner, RowRunner


class Script(BaseModel):
    """A script: its source alone, or with a language and params."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    variables: ClassVar[tuple[str, ...]] = ("params",)

    source: str = Field(max_length=65535, description="The text of the script.")
    lang: Literal["painless", "javascript"] = Field("painless", description="The language that it is written in.")
    params: dict[str, Any] = Field(default_factory=dict, description="Values that the script reads from `params`.")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if isinstance(value, dict) and "id" in value:
            raise ValueError("stored scripts are not supported: put the script's text in `source`")
        return {"source": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _must_compile(self) -> Self:
        self.compiled()
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return {"anyOf": [{"type": "string"}, handler(schema)]}

    def compiled(self, shared_params: dict[str, Any] | None = None) -> Compiled:
        return compile_script(self.source, self.lang, self.variables, (shared_params or {}) | self.params)


class BucketScript(Script):
    """Computes a number from the numbers in `params`."""

    def compile(self) -> RowRunner:
        return RowRunner("bucket_script", self.compiled())


class BucketSelector(Script):
    """Decides, from the numbers in `params`, whether a document is kept."""

    def compile(self) -> RowRunner:
        return RowRunner("bucket_selector", self.compiled())


class EventScript(Script):
    """Computes a value from an event."""

    variables = ("params", "doc")

    def compile(self, time_field: str | None) -> EventRunner:
        return EventRunner("event_script", self.compiled(), time_field)


class EventCondition(Script):
    """Decides whether an event matches."""

    variables = ("params", "doc")

    def compile(self, time_field: str | None) -> EventRunner:
        return EventRunner("event_condition", self.compiled(), time_field)


class StateScript(Script):
    """Starts or combines an entity's `state`."""

    variables = ("params", "state")


class MapScript(Script):
    """Adds an event to its entity's `state`."""

    variables = ("params", "doc", "state")


class ReduceScript(Script):
    """Makes the result from `states`."""

    variables = ("params", "states")


class ScriptedMetric(BaseModel):
    """An aggregation made of scripts."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    init_script: StateScript | None = Field(None, description="Runs before an entity's first event.")
    map_script: MapScript = Field(description="Runs for each event.")
    combine_script: StateScript = Field(description="Turns `state` into the only item of `states`.")
    reduce_script: ReduceScript = Field(description="Turns `states` into the result.")
    params: dict[str, Any] = Field(default_factory=dict, description="Values that all four read from `params`.")

    @model_validator(mode="after")
    def _one_language(self) -> Self:
        if len({script.lang for script in self._scripts()}) > 1:
            raise ValueError("the scripts of one scripted_metric must all have the same lang")
        return self

    def compile(self, time_field: str | None) -> MetricRunner:
        return MetricRunner([script.compiled(self.params) for script in self._scripts()], time_field)

    def _scripts(self) -> list[Script]:
        init = self.init_script or StateScript(source="", lang=self.map_script.lang)
        return [init, self.map_script, self.combine_script, self.reduce_script]
