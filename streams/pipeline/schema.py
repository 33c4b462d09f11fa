"""The pipeline file's JSON Schema, made from the same models that check it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from streams.events.settings import Settings
from streams.pipeline.kinds import KINDS, model_of
from streams.pipeline.model import PipelineSettings
from streams.pipeline.source import SourceSettings

ABOUT = {
    "sources": "The topics that are read, by name.",
    "steps": "What is done with the events, by name.",
    "sinks": "Where the outputs go, by name.",
}


class _AsWritten(GenerateJsonSchema):
    """Describes the file as users write it, before variables and short forms are expanded."""

    def str_schema(self, schema: core_schema.StringSchema) -> dict[str, Any]:
        return {key: value for key, value in super().str_schema(schema).items() if key != "pattern"}

    def model_schema(self, schema: core_schema.ModelSchema) -> dict[str, Any]:
        described = super().model_schema(schema)
        validators = schema["cls"].__pydantic_decorators__.model_validators.values()
        if any(validator.info.mode == "before" for validator in validators) and "properties" in described:
            described["type"] = ["object", "string", "number", "boolean"]
        return described


def models() -> dict[str, dict[str, type[Settings]]]:
    """By section and type."""
    typed = {section: {kind: model_of(section, kind) for kind in kinds} for section, kinds in KINDS.items()}
    return {"sources": {"source": SourceSettings}, **typed}


def json_schema() -> dict[str, Any]:
    sections = models()
    every = [PipelineSettings, *(model for kinds in sections.values() for model in kinds.values())]
    references, schema = models_json_schema([(model, "validation") for model in every], schema_generator=_AsWritten)
    top: dict[str, Any] = schema["$defs"].pop(PipelineSettings.__name__)
    for section, kinds in sections.items():
        entry = {"anyOf": [references[model, "validation"] for model in kinds.values()]}
        top["properties"][section] = {"type": "object", "description": ABOUT[section], "additionalProperties": entry}
    top["required"].append("sources")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "title": "Streams pipeline", **schema}
