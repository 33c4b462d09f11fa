"""The part of the pipeline file that says how messages and files are written."""

import codecs
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from streams.events.settings import NamedFile, Settings
from streams.formats.contract import Format
from streams.formats.json import Json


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


class FormatSettings(Settings):
    format: Literal["json"] = "json"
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

    def decoder(self, registry: RegistrySettings | None) -> Format:
        return Json()

    def json_decoder(self) -> Format:
        """What reads the records of a JSON file."""
        return Json()
