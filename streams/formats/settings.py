"""The part of the pipeline file that says how messages and files are written."""

import codecs
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from streams.events.settings import Settings
from streams.formats.avro.format import PlainAvro, RegistryAvro
from streams.formats.avro.registry import Registry
from streams.formats.avro.settings import RegistrySettings as RegistrySettings
from streams.formats.avro.settings import SchemaFile
from streams.formats.contract import Format
from streams.formats.debezium import Debezium
from streams.formats.json import Json
from streams.formats.otlp.format import OtlpJson

JSON_FORMATS: dict[str, Format] = {"json": Json(), "otlp_json": OtlpJson(), "debezium": Debezium()}


class MessageSettings(Settings):
    """What sources and Kafka sinks share."""

    format: str
    avro_schema: SchemaFile | None = Field(default=None, alias="schema")
    """An Avro schema file, or a shipped one such as `streams:metric`."""
    framing: Literal["confluent", "single_object", "plain"] | None = None
    """What comes before each Avro record. By default `confluent` where there is a `schema_registry`."""

    @model_validator(mode="after")
    def _has_avro_options_only_for_avro(self) -> Self:
        if self.format != "avro" and (self.avro_schema or self.framing):
            raise ValueError("schema and framing are for `format: avro`")
        return self

    def registry_in_use(self, registry: RegistrySettings | None) -> RegistrySettings | None:
        if self.framing == "confluent" and not registry:
            raise ValueError("`framing: confluent` needs a `schema_registry`")
        return registry if self.format == "avro" and self.framing in (None, "confluent") else None


class FormatSettings(MessageSettings):
    format: Literal["json", "avro", "otlp_json", "debezium"] = "json"
    """How the topic's messages are written."""
    encoding: str = "utf-8"
    """The character encoding of text files, such as `cp1252` or `utf-16`."""
    delimiter: str | None = Field(default=None, pattern=r"^[\t -!#-~]$")
    """What separates the cells of CSV files. By default it is found among comma, semicolon, tab and `|`."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark in CSV files. It settles what `1,234` means where a file does not show it."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding; try utf-8, utf-16 or cp1252") from None
        return codecs.lookup(name).name

    @model_validator(mode="before")
    @classmethod
    def _time_otlp_by_its_points(cls, given: Any) -> Any:
        is_otlp = isinstance(given, dict) and given.get("format") == "otlp_json"
        return {"time": ".timestamp"} | given if is_otlp and "time" in cls.model_fields else given

    def decoder(self, registry: RegistrySettings | None) -> Format:
        if self.format != "avro":
            return self.json_decoder()
        if registry := self.registry_in_use(registry):
            return RegistryAvro(Registry(registry), self.avro_schema)
        if not self.avro_schema:
            raise ValueError("`format: avro` needs a `schema_registry`, or `schema: FILE`")
        return PlainAvro(self.avro_schema)

    def json_decoder(self) -> Format:
        """What reads JSON for this source, as from a file."""
        return JSON_FORMATS.get(self.format, JSON_FORMATS["json"])
