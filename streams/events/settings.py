"""The building blocks of every model in the pipeline file."""

import re
from pathlib import Path as File
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    ValidationInfo,
    WithJsonSchema,
)
from pydantic_core import CoreSchema

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
LONGEST = 36_500 * DAY


class Settings(BaseModel):
    """Unknown keys are errors, and the docstring under a field is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        validate_default=True,
        hide_input_in_errors=True,
        defer_build=True,
    )


def parse_duration(value: object) -> int:
    """Milliseconds, from `500ms`, `90s`, `5m`, `25h`, `21d` or a number of seconds."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(ms|s|m|h|d|)", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a duration; write 500ms, 90s, 5m, 25h or 21d")
    milliseconds = round(float(match[1]) * UNITS[match[2] or "s"])
    if milliseconds > LONGEST:
        raise ValueError(f"{value!r} is longer than 100 years")
    return milliseconds


def format_duration(milliseconds: int) -> str:
    unit = next(unit for unit, size in UNITS.items() if milliseconds % size == 0)
    return f"{milliseconds // UNITS[unit]}{unit}" if milliseconds else "0s"


def duration(default: str) -> Any:
    """The default of a `Duration` field, written as users write it."""
    return Field(default=default)


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _beside_pipeline(file: File, info: ValidationInfo) -> File:
    folder: File = (info.context or {}).get("folder", File())
    return folder / file.expanduser()


class _OrOne:
    @staticmethod
    def __get_pydantic_json_schema__(schema: CoreSchema, describe: GetJsonSchemaHandler) -> dict[str, Any]:
        listed = describe(schema["schema"])
        return {"anyOf": [listed["items"], listed]}


T = TypeVar("T")
Duration = Annotated[int, BeforeValidator(parse_duration), WithJsonSchema({"type": ["string", "number"]})]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_as_list), _OrOne]
NamedFile = Annotated[File, AfterValidator(_beside_pipeline)]
"""A file that the pipeline reads. A relative name starts at the pipeline file's folder."""
