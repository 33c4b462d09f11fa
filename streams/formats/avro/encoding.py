"""Writes JSON events as Avro. It takes the forms that decoding gives, and numeric strings where a number is needed."""

import io
import json
import re
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import fastavro
import msgspec

from streams.formats.avro.scalars import LONGEST_DECIMAL, PER_MILLISECOND, TIMES
from streams.formats.avro.schema import Schema, Type

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
BITS = {"int": 32, "long": 64}
LARGEST_FLOAT = 3.4028235e38
NATURAL_KINDS: dict[type, tuple[str, ...]] = {
    type(None): ("null",),
    bool: ("boolean",),
    int: ("long", "int"),
    Decimal: ("double",),
    str: ("string", "enum"),
    list: ("array",),
    dict: ("record", "map"),
}


class Misfit(ValueError):
    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"does not fit the Avro schema: {path or 'the event'} {problem}")
        self.problem, self.path = problem, path


class Encoder:
    def __init__(self, schema: Schema) -> None:
        self._type = schema.type
        self._plain = fastavro.parse_schema(json.loads(schema.parsed.canonical_form))
        self._read = msgspec.json.Decoder(float_hook=Decimal).decode

    def encode(self, document: str) -> bytes:
        """An event that does not fit is a `ValueError`."""
        written = io.BytesIO()
        fastavro.schemaless_writer(written, self._plain, _fitted(self._type, self._read(document)))
        return written.getvalue()


def _fitted(type: Type, value: Any) -> Any:
    """The value as the schema's plain types have it."""
    match type.kind, value:
        case "union", _:
            return _in_union(type, value)
        case "record", dict():
            return {
                name: _inside(f".{name}", inner, value[name] if name in value else type.own_defaults.get(name))
                for name, inner in type.members
                if name
            }
        case "array", list():
            return [_inside(f"[{at}]", type.inner[0], item) for at, item in enumerate(value)]
        case "map", dict():
            return {key: _inside(f".{key}", type.inner[0], item) for key, item in value.items()}
    with suppress(ValueError, ArithmeticError):
        return _scalar(type, value)
    raise Misfit("is missing" if value is None else f"is no {type.logical or type.name}")


def _inside(step: str, type: Type, value: Any) -> Any:
    try:
        return _fitted(type, value)
    except Misfit as misfit:
        raise Misfit(misfit.problem, step + misfit.path) from None


def _in_union(union: Type, value: Any) -> Any:
    """The first branch that takes the value as it is; failing that, the first that can convert it."""
    natural = NATURAL_KINDS.get(type(value), ())
    misfits = []
    for branch in sorted(union.inner, key=lambda branch: _distance(branch, natural, value)):
        try:
            return branch.name, _fitted(branch, value)
        except Misfit as misfit:
            misfits.append(misfit)
    raise misfits[0] if misfits else Misfit("fits no branch")


def _distance(branch: Type, natural: tuple[str, ...], value: Any) -> tuple[bool, bool, int]:
    dropped = len(value.keys() - dict(branch.members)) if branch.kind == "record" and isinstance(value, dict) else 0
    return branch.kind not in natural, branch.kind == "null", dropped


def _scalar(type: Type, value: Any) -> Any:
    is_numeral = isinstance(value, int | float | Decimal | str) and not isinstance(value, bool)
    match type.kind, value:
        case ("null", None) | ("boolean", bool()) | ("string", str()):
            return value
        case "boolean", "true" | "false":
            return value == "true"
        case "enum", str() if value in type.symbols:
            return value
        case "int" | "long", _ if is_numeral:
            return _whole(type, value, BITS[type.kind])
        case "float" | "double", _ if is_numeral:
            if type.kind == "double" or not LARGEST_FLOAT < abs(float(value)) < float("inf"):
                return float(value)
        case "bytes" | "fixed", _ if is_numeral and type.logical == "decimal":
            unscaled = _exactly(Decimal(str(value)), type.scale)
            if abs(unscaled) < 10**type.precision:
                return unscaled.to_bytes(type.size or unscaled.bit_length() // 8 + 1, signed=True)
        case "bytes" | "fixed", str():
            content = UUID(value).bytes if type.logical == "uuid" else b64decode(value, validate=True)
            if type.kind == "bytes" or len(content) == type.size:
                return content
    raise ValueError


def _whole(type: Type, value: Any, bits: int) -> int:
    if isinstance(value, str) and (type.kind, type.logical) in TIMES and not value.lstrip("-").isdigit():
        value = _ticks(str(type.logical), value)
    number = value if isinstance(value, int) else _exactly(Decimal(value), 0)
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        raise ValueError
    return number


def _exactly(number: Decimal, scale: int) -> int:
    if abs(number.adjusted()) > LONGEST_DECIMAL:
        raise ValueError
    numerator, denominator = number.as_integer_ratio()
    scaled, lost = divmod(numerator * 10**scale, denominator)
    if lost:
        raise ValueError
    return int(scaled)


def _ticks(logical: str, text: str) -> int:
    if logical == "date":
        return (date.fromisoformat(text) - EPOCH.date()).days
    kind, _, unit = logical.rpartition("-")
    moment = datetime.combine(EPOCH, time.fromisoformat(text)) if kind == "time" else datetime.fromisoformat(text)
    if kind != "timestamp" or not moment.tzinfo:
        moment = moment.replace(tzinfo=UTC)
    beyond_microseconds = re.search(r"\.[0-9]{6}([0-9]{1,3})", text)
    nanoseconds = (moment - EPOCH) // MICROSECOND * 1000 + int(
        beyond_microseconds[1].ljust(3, "0") if beyond_microseconds else 0
    )
    return nanoseconds * PER_MILLISECOND[unit] // 1_000_000
