"""The mapping that a preview's documents would get in Elasticsearch."""

from typing import Any

import polars as pl

from streams.events.batch import DOCUMENT
from streams.events.fields import with_fields
from streams.events.paths import Path
from streams.pipeline.graph import Pipeline


class Mappings:
    """For the steps that keep whole documents. A type that the first value decides is settled by `see`."""

    def __init__(self, pipeline: Pipeline) -> None:
        steps = {name: node.step for name, node in pipeline.steps.items()}
        self._types = {name: dict(step.mapping()) for name, step in steps.items() if step.revisions == "replace"}

    def see(self, output: str, documents: pl.Series) -> None:
        types = self._types.get(output, {})
        undecided = {path: kinds for path, kind in types.items() if len(kinds := kind.split(" or ")) > 1}
        fields = with_fields(documents.to_frame(DOCUMENT), undecided)
        for path, (for_numbers, for_text) in undecided.items():
            if isinstance(first := fields[path.name].drop_nulls().first(), str):
                types[path] = {'"': for_text, "t": "boolean", "f": "boolean"}.get(first[0], for_numbers)

    def by_step(self) -> dict[str, dict[str, Any]]:
        return {name: {"mappings": _nested(types)} for name, types in self._types.items() if types}


def _nested(types: dict[Path, str]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, kind in types.items():
        field = root
        for part in path.parts:
            field = field.setdefault("properties", {}).setdefault(part, {})
        field["type"] = kind
    return root
