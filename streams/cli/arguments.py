"""The arguments and closing words that several commands share."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.events.errors import Mistake

if TYPE_CHECKING:
    from streams.flow.tally import Tally
    from streams.local.inputs import Files
    from streams.pipeline.graph import Pipeline

SCRIPT_MET_TEXT = re.compile(r"ClassCastException.*\bString\b|TypeError.*\bstr\b")

PipelineFile = Annotated[Path, typer.Argument(metavar="PIPELINE", help="The pipeline file.", show_default=False)]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", metavar="SOURCE=FILE", help="Read a source from a file or glob; - is standard input."),
]


def files_of(pipeline: "Pipeline", inputs: list[str]) -> "Files":
    from streams.local.inputs import Files

    patterns: dict[str, list[str]] = {}
    for given in inputs:
        source, equals, pattern = given.partition("=")
        if not equals and len(pipeline.sources) == 1:
            source, pattern = next(iter(pipeline.sources)), given
        if not pattern:
            raise Mistake(f"--input {given}: write SOURCE=FILE; the sources are {', '.join(pipeline.sources)}")
        patterns.setdefault(pipeline.source(source).name, []).append(pattern)
    return Files(patterns)


def time_of(text: str | None) -> int | None:
    from streams.pipeline.source import parse_moment

    try:
        return None if text is None else parse_moment(text)
    except ValueError as error:
        raise Mistake(str(error)) from None


def sum_up(pipeline: "Pipeline", tally: "Tally", letters_at: object = None) -> None:
    read = sum(tally.counts[name]["events_in"] for name in pipeline.sources)
    letters = sum(counts["dead_letters"] for counts in tally.counts.values())
    summary = f"{read:,} read, {letters:,} dead letter{'' if letters == 1 else 's'}"
    if letters:
        last = tally.recent_letters[-1]
        where = ", ".join(f"{name} {value}" for name, value in last.origin.items())
        summary += f"{f' in {letters_at}' if letters_at else ''}; the last is from {last.step} ({where}): {last.reason}"
    print(summary, file=sys.stderr)
    if any("topic" not in each.origin and SCRIPT_MET_TEXT.search(each.reason) for each in tally.recent_letters):
        hint = "CSV cells are text until the source converts them, as `types: {amount: number}` does"
        print(f"a script met text where it needs another type; {hint}", file=sys.stderr)
