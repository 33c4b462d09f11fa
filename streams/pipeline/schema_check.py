"""Holds the paths in a pipeline file to the schemas of its sources."""

import re
from collections.abc import Collection
from contextlib import suppress

from streams.events.paths import ORIGIN_FIELDS, PATH, Path
from streams.formats.avro.schema_paths import path_problem
from streams.pipeline.document import Document
from streams.pipeline.source import Source


def check_paths(document: Document, source: Source, readers: Collection[str], wanted: Collection[Path]) -> None:
    """Only paths that the user wrote are judged, since a step also looks for optional fields of its own."""
    if not (schema := source.settings.avro_schema):
        return
    read = {path for path in source.reads(wanted) if not path.within(ORIGIN_FIELDS)}
    for place, text in document.texts.items():
        if len(place) > 2 and place[1] in (source.name, *readers):
            for path in read.intersection(_paths_in(text)):
                if problem := path_problem(schema.type, path):
                    document.complain(place, f"the schema of {source.name} has no {path}{problem}")


def _paths_in(text: str) -> list[Path]:
    paths = []
    for written in re.findall(PATH, text):
        with suppress(ValueError):
            paths.append(Path.parse(written))
    return paths
