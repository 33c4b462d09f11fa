"""Frames encoded Avro records as messages."""

from collections.abc import Sequence

import msgspec

from streams.events.fields import decode_each
from streams.formats.avro.encoding import Encoder
from streams.formats.avro.registry import Registry
from streams.formats.avro.schema import Schema
from streams.formats.avro.settings import RegistrySettings


class AvroWriter:
    def __init__(self, schema: Schema, topic: str, registry: RegistrySettings | None, framing: str | None) -> None:
        self._schema, self._encoder = schema, Encoder(schema)
        self._subject = f"{topic}-value"
        self._registry = registry
        self._header = b"" if framing == "plain" else schema.single_object_header

    def prepare(self) -> None:
        """Registers the schema, once. Raises `Outage` if the registry cannot be used."""
        if self._registry:
            self._header = b"\0" + Registry(self._registry).register(self._subject, self._schema).to_bytes(4)
            self._registry = None

    def messages(self, documents: Sequence[str | None]) -> tuple[list[bytes | None], dict[int, str]]:
        """A message for each document, and the reason for each row that does not fit the schema."""
        self.prepare()
        return decode_each(self._message, documents)

    def left_out(self, documents: Sequence[str]) -> list[str]:
        """Their top-level fields that the schema has no place for."""
        root = self._schema.type
        names = {name for document in documents for name in msgspec.json.decode(document)}
        return sorted(names - dict(root.members).keys()) if root.kind == "record" else []

    def _message(self, document: str | None) -> bytes | None:
        return None if document is None else self._header + self._encoder.encode(document)
