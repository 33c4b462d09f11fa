"""The pipeline file's JSON Schema, made from the same models that check it."""

from typing import Any

from pydantic import AliasChoices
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
VARIABLE = {"type": "string", "pattern": r"\$\{"}


class _AsWritten(GenerateJsonSchema):
    """Describes the file as users write it, before variables and short forms are expanded.

    An editor must never underline what the loader takes, so where a model does not say what that is, this allows more.
    """

    def str_schema(self, schema: core_schema.StringSchema) -> dict[str, Any]:
        return {key: value for key, value in super().str_schema(schema).items() if key != "pattern"}

    def int_schema(self, schema: core_schema.IntSchema) -> dict[str, Any]:
        return {"anyOf": [super().int_schema(schema), VARIABLE]}

    def float_schema(self, schema: core_schema.FloatSchema) -> dict[str, Any]:
        return {"anyOf": [super().float_schema(schema), VARIABLE]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> dict[str, Any]:
        return {"anyOf": [super().bool_schema(schema), VARIABLE]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> dict[str, Any]:
        described = super().literal_schema(schema)
        return {"anyOf": [described, VARIABLE]} if "enum" in described else described

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> dict[str, Any]:
        # The forms may overlap, since an editor lacks the function that tells them apart.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> dict[str, Any]:
        described = super().function_before_schema(schema)
        is_known = "json_schema_input_schema" in schema or schema["schema"]["type"] == "model-fields"
        return described if is_known else {"anyOf": [described, {}]}

    def model_schema(self, schema: core_schema.ModelSchema) -> dict[str, Any]:
        described, model = super().model_schema(schema), schema["cls"]
        validators = model.__pydantic_decorators__.model_validators.values()
        if any(validator.info.mode == "before" for validator in validators) and "properties" in described:
            described["type"] = ["object", "string", "number", "boolean"]
        for field in model.model_fields.values():
            if isinstance(field.validation_alias, AliasChoices):
                _allow_spellings(described, [str(choice) for choice in field.validation_alias.choices])
        return described


def _allow_spellings(model: dict[str, Any], spellings: list[str]) -> None:
    usual, *others = spellings
    # As a pattern, they are allowed without being offered or listed a second time.
    model.setdefault("patternProperties", {})[f"^({'|'.join(others)})$"] = model["properties"][usual]
    if usual in model.get("required", ()):
        model["required"].remove(usual)
        model.setdefault("allOf", []).append({"anyOf": [{"required": [spelling]} for spelling in spellings]})


def models() -> dict[str, dict[str, type[Settings]]]:
    """By section and type."""
    typed = {section: {kind: model_of(section, kind) for kind in kinds} for section, kinds in KINDS.items()}
    return {"sources": {"source": SourceSettings}, **typed}


def json_schema() -> dict[str, Any]:
    sections = models()
    every = [model for kinds in sections.values() for model in kinds.values()]
    every.append(PipelineSettings)
    references, schema = models_json_schema([(model, "validation") for model in every], schema_generator=_AsWritten)
    top: dict[str, Any] = schema["$defs"].pop(PipelineSettings.__name__)
    for section, kinds in sections.items():
        entries = [references[model, "validation"] for model in kinds.values()]
        top["properties"][section] = {
            "type": ["object", "null"],
            "description": ABOUT[section],
            "additionalProperties": {"anyOf": [*entries, {"type": "null"}] if section == "sources" else entries},
        }
    top["required"].append("sources")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **top, "title": "Streams pipeline", **schema}
