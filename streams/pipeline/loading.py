"""Checks a pipeline file, finding every mistake in one pass."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path as File
from typing import Any

from streams.events.settings import Settings
from streams.pipeline.document import Document
from streams.pipeline.kinds import KINDS, model_of
from streams.pipeline.mistakes import suggestion, validated
from streams.pipeline.model import PipelineSettings, check_name
from streams.pipeline.source import SourceSettings
from streams.sinks.contract import SinkSettings
from streams.steps.contract import StepSettings

SECTIONS = ("sources", "steps", "sinks")


@dataclass
class PipelineFile:
    document: Document
    settings: PipelineSettings
    sources: dict[str, SourceSettings]
    steps: dict[str, StepSettings]
    """Each after the steps that it reads."""
    sinks: dict[str, SinkSettings]


def stream_name(node: str, output: str) -> str:
    return f"{node}.{output}" if output else node


def check(text: str, file: str, folder: File) -> PipelineFile:
    document = Document(file)
    return check_values(document.read(text), document, folder)


def check_values(data: Any, document: Document, folder: File) -> PipelineFile:
    context = {"folder": folder}
    if not isinstance(data, dict):
        document.complain((), "a pipeline is a mapping with `name`, `sources` and `steps`")
        document.raise_mistakes()
    known = {*PipelineSettings.model_fields, *SECTIONS}
    for key in data.keys() - known:
        document.complain((key,), "unknown key" + suggestion(key, known))
    top = {key: value for key, value in data.items() if key in PipelineSettings.model_fields and value is not None}
    settings = validated(PipelineSettings, top, document, (), context)
    raw = {section: dict(_entries(data, section, document)) for section in SECTIONS}
    if not raw["sources"]:
        document.complain(("sources",), "needs at least one source under `sources`")

    models = {(section, name): _model(section, name, raw, document) for section in SECTIONS for name in raw[section]}
    built: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for (section, name), model in models.items():
        if model:
            built[section][name] = validated(model, raw[section][name], document, (section, name), context)
    order = _check_inputs(raw, models, document)
    _check_topics(built["sources"], document)
    document.raise_mistakes()
    assert settings
    steps = {name: built["steps"][name] for name in order}
    return PipelineFile(document, settings, built["sources"], steps, built["sinks"])


def _entries(data: dict[str, Any], section: str, document: Document) -> Iterator[tuple[str, dict[str, Any]]]:
    entries = data.get(section) or {}
    if not isinstance(entries, dict):
        document.complain((section,), "should be a mapping of names to settings")
        return
    for name, entry in entries.items():
        try:
            check_name(name)
        except ValueError as error:
            document.complain((section, name), str(error))
        if isinstance(entry, dict | None):
            yield name, entry or {}
        else:
            document.complain((section, name), "should be a mapping of keys to values")


def _model(section: str, name: str, raw: dict[str, Any], document: Document) -> type[Settings] | None:
    if section == "sources":
        return SourceSettings
    kind = raw[section][name].get("type")
    if isinstance(kind, str) and kind in KINDS[section]:
        return model_of(section, kind)
    problem = "needs `type`" if kind is None else f"unknown type {kind!r}"
    document.complain((section, name, "type"), problem + suggestion(kind or "", KINDS[section]))
    return None


def _check_inputs(raw: dict[str, Any], models: dict[tuple[str, str], Any], document: Document) -> list[str]:
    """Works on the raw entries, so a mistake in one does not hide those in the graph. Returns the steps in order."""
    for name in raw["sources"].keys() & raw["steps"].keys():
        document.complain(("steps", name), "a source has this name too")
    streams = set(raw["sources"])
    for name in raw["steps"]:
        streams.update(stream_name(name, output) for output in (models["steps", name] or StepSettings).outputs)
    untyped = {name for name in raw["steps"] if not models["steps", name]}
    after: dict[str, set[str]] = {}
    for section in ("steps", "sinks"):
        for name, entry in raw[section].items():
            given = entry.get("input")
            inputs = [stream for stream in (given if isinstance(given, list) else [given]) if isinstance(stream, str)]
            if len(set(inputs)) < len(inputs):
                document.complain((section, name, "input"), "names an input twice, which would count it twice")
            for stream in inputs:
                if stream not in streams and stream.partition(".")[0] not in untyped:
                    document.complain((section, name, "input"), f"no input {stream!r}" + suggestion(stream, streams))
            if section == "steps":
                after[name] = {stream.partition(".")[0] for stream in inputs} & (raw["steps"].keys() - raw["sources"])
    try:
        return list(TopologicalSorter(after).static_order())
    except CycleError as error:
        document.complain(("steps", error.args[1][0], "input"), f"steps feed each other: {' → '.join(error.args[1])}")
        return []


def _check_topics(sources: dict[str, SourceSettings | None], document: Document) -> None:
    readers: dict[str, str] = {}
    for name, source in sources.items():
        if source and (first := readers.setdefault(source.topic or name, name)) != name:
            document.complain(("sources", name, "topic"), f"{first} reads this topic; give each step a `where` instead")
