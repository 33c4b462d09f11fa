"""Checks a file of cases and the pipelines that it names, finding every mistake before any case runs."""

import os
from dataclasses import dataclass, replace
from pathlib import Path as File
from typing import Any

from streams.cases.model import DEAD_LETTERS, Action, CaseSettings, FileSettings
from streams.cases.series import series
from streams.events.errors import Mistake
from streams.pipeline.document import Document, Location, read_file
from streams.pipeline.graph import Pipeline
from streams.pipeline.loading import PipelineFile, check, check_values, stream_name
from streams.pipeline.mistakes import suggestion, validated

AS_JSON = {"format": "json", "avro_schema": None}


@dataclass
class Move:
    action: Action
    place: Location
    pipeline: Pipeline
    """The one that runs from this action on."""


@dataclass
class Case:
    name: str
    document: Document
    place: Location
    pipeline: Pipeline
    partitions: int
    start: int
    moves: list[Move]

    def where(self, place: Location) -> str:
        while place not in self.document.lines:
            place = place[:-1]
        return f"{self.document.file}:{self.document.lines[place]}"


def outputs_of(pipeline: Pipeline) -> list[str]:
    return [stream_name(name, output) for name, step in pipeline.file.steps.items() for output in step.outputs]


def load_cases(path: str | os.PathLike[str]) -> list[Case]:
    return _Loader(File(path)).cases()


class _Loader:
    def __init__(self, file: File) -> None:
        self._file, self._document = file, Document(str(file))
        self._elsewhere: dict[str, None] = {}
        """The mistakes in pipelines, which several cases may share."""

    def cases(self) -> list[Case]:
        document = self._document
        data = document.read(read_file(self._file))
        if isinstance(data, dict) and "sources" in data and "cases" not in data:
            raise Mistake(f"{self._file}: this is a pipeline; a file of cases has `pipeline: {self._file.name}`")
        shared = validated(FileSettings, data, document, (), None)
        cases = [self._case(shared, at) for at in range(len(shared.cases))] if shared else []
        try:
            document.raise_mistakes()
        except Mistake as mistake:
            self._elsewhere[str(mistake)] = None
        if self._elsewhere:
            raise Mistake("\n".join(self._elsewhere))
        return [case for case in cases if case]

    def _case(self, shared: FileSettings, at: int) -> Case | None:
        place = ("cases", at)
        if not (own := validated(CaseSettings, shared.cases[at], self._document, place, None)):
            return None
        if not (given := own.pipeline or shared.pipeline):
            self._document.complain(place, "needs `pipeline`, here or at the top of the file")
        if not any(action.verb in ("expect", "documents", "counts") for action in own.do):
            self._document.complain(place, "checks nothing; add `expect`, `documents` or `counts`")
        if not given or not (pipeline := self._pipeline(given, (*(place if own.pipeline else ()), "pipeline"))):
            return None
        partitions = (own if "partitions" in own.model_fields_set else shared).partitions
        start = (own if "start" in own.model_fields_set else shared).start
        case = Case(own.name, self._document, place, pipeline, partitions, start, [])
        for number, action in enumerate(own.do):
            here = (*place, "do", number, action.verb)
            if action.restart and not (pipeline := self._pipeline(action.restart, here)):
                return None
            move = Move(action, here, pipeline)
            self._check_names(move)
            self._check_sending(case, move)
            case.moves.append(move)
        return case

    def _pipeline(self, given: str | dict[str, Any], place: Location) -> Pipeline | None:
        try:
            if isinstance(given, dict):
                file = check_values({"name": "test"} | given, self._document.part(place), self._file.absolute().parent)
            elif (named := self._file.parent / given).is_file():
                file = check(read_file(named), str(named), named.absolute().parent)
            else:
                self._document.complain(place, f"there is no file {named}")
                return None
            return Pipeline(_without_avro(file))
        except Mistake as mistake:
            self._elsewhere[str(mistake)] = None
            return None

    def _check_names(self, move: Move) -> None:
        pipeline, verb = move.pipeline, move.action.verb
        topics = [name for name, sink in pipeline.sinks.items() if sink.is_topic]
        choices = {
            "send": ("source", [*pipeline.sources]),
            "expect": ("output or Kafka sink", [*outputs_of(pipeline), *topics, DEAD_LETTERS]),
            "documents": ("step", [*pipeline.file.steps]),
            "counts": ("source, step or sink", [*pipeline.sources, *pipeline.file.steps, *pipeline.sinks]),
        }
        if verb in choices:
            kind, known = choices[verb]
            for name in getattr(move.action, verb).keys() - set(known):
                self._document.complain((*move.place, name), f"no {kind} {name!r}" + suggestion(name, known))

    def _check_sending(self, case: Case, move: Move) -> None:
        action = move.action
        if action.send and any(earlier.action.verb == "finish" for earlier in case.moves):
            self._document.complain(move.place, "comes after `finish`, which ended the input")
        if action.partition >= case.partitions:
            problem = f"the case has no such partition; give it `partitions: {action.partition + 1}`"
            self._document.complain((*move.place[:-1], "partition"), problem)
        for name, events in (action.send or {}).items():
            if name in move.pipeline.sources:
                try:
                    next(series(events, action, move.pipeline.sources[name].source.settings), None)
                except ValueError as error:
                    self._document.complain((*move.place, name), str(error))


def _without_avro(file: PipelineFile) -> PipelineFile:
    """A case shows its events as plain values, and must need no schema registry."""

    def plain(nodes: dict[str, Any]) -> dict[str, Any]:
        avro = [name for name, settings in nodes.items() if getattr(settings, "format", None) == "avro"]
        return nodes | {name: nodes[name].model_copy(update=AS_JSON) for name in avro}

    return replace(file, sources=plain(file.sources), sinks=plain(file.sinks))
