"""Where Avro schemas come from: a registry, or a file."""

from pathlib import Path as File
from typing import Annotated, Self

from pydantic import Field, GetPydanticSchema, SecretStr, ValidationInfo, model_validator
from pydantic_core import core_schema

from streams.events.settings import NamedFile, Settings
from streams.formats.avro.schema import Schema

PACKAGE = File(__file__).parents[2]
SHIPPED = PACKAGE / "schemas" if (PACKAGE / "schemas").is_dir() else PACKAGE.parent / "schemas"
"""Inside the package in a wheel, and beside it in a clone."""


def _load(name: str, info: ValidationInfo) -> Schema:
    if not name.startswith("streams:"):
        return Schema.load((info.context or {}).get("folder", File()) / File(name).expanduser())
    shipped = {f"streams:{file.stem}": file for file in sorted(SHIPPED.glob("*.avsc"))}
    if name not in shipped:
        raise ValueError(f"the shipped schemas are {', '.join(shipped)}")
    return Schema.load(shipped[name])


_FROM_NAME = core_schema.with_info_after_validator_function(
    _load, core_schema.str_schema(), serialization=core_schema.to_string_ser_schema(when_used="always")
)
SchemaFile = Annotated[Schema, GetPydanticSchema(lambda *_: _FROM_NAME)]


class RegistrySettings(Settings):
    url: str = Field(pattern=r"^https?://[^@\s]+$")
    """The address of a schema registry that speaks Confluent's API."""
    username: str | None = None
    """The user for basic authentication."""
    password: SecretStr | None = None
    """That user's password."""
    password_file: NamedFile | None = None
    """A file that holds the password."""
    ca: NamedFile | None = None
    """A PEM file of the authorities to trust, in place of the usual ones."""

    @model_validator(mode="after")
    def _has_a_whole_login(self) -> Self:
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if bool(self.username) != bool(self.password or self.password_file):
            raise ValueError("a login needs both a username and a password or password_file")
        return self

    def login(self) -> str | None:
        """Read for each request, so that a new password in the file needs no restart."""
        if self.password_file:
            return f"{self.username}:" + self.password_file.read_text("utf-8", "replace").rstrip("\r\n")
        return f"{self.username}:{self.password.get_secret_value()}" if self.password else None
