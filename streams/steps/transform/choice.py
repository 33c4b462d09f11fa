"""Elasticsearch writes the kind of a query, group or aggregation as the one key of an object."""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from streams.events.language.grammar import suggestion
from streams.events.settings import Settings


class Choice(Settings):
    """Its fields are the kinds, except those named in `beside`."""

    what: ClassVar[str]
    beside: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def kinds(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in cls.beside]

    @model_validator(mode="before")
    @classmethod
    def _is_supported(cls, body: object) -> object:
        for key in body if isinstance(body, dict) else ():
            if key not in cls.model_fields and key not in cls.beside:
                raise ValueError(f"{key!r} is not a supported {cls.what}; {suggestion(str(key), cls.kinds())}")
        return body

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in self.kinds()) != 1:
            raise ValueError(f"give exactly one {self.what}: {', '.join(self.kinds())}")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in self.kinds() if getattr(self, kind) is not None)

    @property
    def body(self) -> Any:
        return getattr(self, self.kind)
