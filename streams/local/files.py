"""A source's events from files."""

import glob
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from os.path import expanduser
from pathlib import Path as File
from typing import IO

import polars as pl
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from streams.events import values
from streams.events.batch import OFFSET, ORIGIN, RAW, Batch
from streams.events.errors import Mistake
from streams.events.paths import ORIGIN_FIELDS, Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages
from streams.formats.files.reading import Wanted, records_of
from streams.local.ordering import TimeOrder, fit_to_hold, sorted_in_passing
from streams.pipeline.source import Source

STANDARD_INPUT = "-"


def file_events(
    source: Source, patterns: Sequence[str], paths: Collection[Path], report: Report, presume_order: bool = False
) -> Iterator[Batch]:
    """All the files' events in order of time, with ties in file order.

    While the files are being read, an empty batch is a chance to take the dead letters out of the report.
    With `presume_order` the events come as they are read, and `OutOfOrder` is raised if that proves wrong.
    """
    if source.settings.time is None:
        raise Mistake(f"files have no Kafka time, so the source {source.name} needs `time`, such as `time: .timestamp`")
    with progress_bar() as progress:
        found = file_messages(source, patterns, paths, report, progress)
        read = (fit_to_hold(source.read(some, paths, report, format), len(some.values)) for some, format in found)
        ordered = sorted_in_passing(read) if presume_order else _sorted_on_disk(read, progress)
        yield from (batch for batch in ordered if batch.height or report.letters)


def _sorted_on_disk(batches: Iterable[Batch], progress: Progress) -> Iterator[Batch]:
    with TimeOrder() as order:
        for batch in batches:
            order.add(batch)
            yield batch.clear()
        task = progress.add_task("events", total=len(order))
        # Results that are printed meanwhile would be torn by the bar.
        if sys.stdout.isatty():
            progress.stop()
        for batch in order.batches():
            yield batch
            progress.advance(task, batch.height)


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def file_messages(
    source: Source, patterns: Sequence[str], paths: Collection[Path], report: Report, progress: Progress
) -> Iterator[tuple[Messages, Format]]:
    """The records of the files in file order, with what decodes them."""
    names = matching_files(patterns)
    wanted = Wanted(source.reads(paths), source.settings.time, source.settings.time_format)
    task = progress.add_task("", total=len(names))
    for done, name in enumerate(names):
        stem = (
            "stdin" if name == STANDARD_INPUT else File(name.removesuffix(".gz")).stem.encode(errors="replace").decode()
        )
        with _opened(name) as stream:
            size = File(name).stat().st_size if name != STANDARD_INPUT and stream.seekable() else 0
            for records in records_of(stream, name, source.settings, wanted):
                if records.rejected:
                    lines, originals, reasons = zip(*records.rejected, strict=True)
                    rejected = _about(stem, pl.Series(lines), False).hstack([pl.Series(RAW, originals)])
                    report.screen(rejected, pl.Series(reasons))
                if len(records.values):
                    about = _about(stem, records.lines, source.reads_origin(paths))
                    yield Messages(records.values, about), records.format or source.settings.json_decoder()
                progress.update(
                    task,
                    description=escape(stem),
                    completed=done + (stream.tell() / size if size and not stream.closed else 0),
                )


def matching_files(patterns: Iterable[str]) -> list[str]:
    names: dict[File, str] = {}
    for pattern in patterns:
        is_literal = pattern == STANDARD_INPUT or File(pattern).exists()
        found = [pattern] if is_literal else sorted(glob.glob(expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
        if not (files := [name for name in found if not File(name).is_dir()]):
            raise Mistake(f"{pattern} is a folder; write '{File(pattern) / '*'}'" if found else f"no file {pattern}")
        # A file that two patterns match still counts once.
        for name in files:
            names.setdefault(File(name).resolve(), name)
    return list(names.values())


def can_be_read_twice(patterns: Iterable[str]) -> bool:
    return all(name != STANDARD_INPUT and File(name).is_file() for name in matching_files(patterns))


@contextmanager
def _opened(name: str) -> Iterator[IO[bytes]]:
    if name == STANDARD_INPUT and sys.stdin.buffer.closed:
        raise Mistake("only one source can read standard input")
    try:
        stream = sys.stdin.buffer if name == STANDARD_INPUT else File(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise Mistake(f"cannot read {name}: {error.strerror}") from None
    with stream:
        yield stream


def _about(stem: str, lines: pl.Series, with_fields: bool) -> Batch:
    origin = values.encode({"file": stem})
    about = lines.alias(OFFSET).to_frame().with_columns(pl.lit(origin).alias(ORIGIN))
    if not with_fields:
        return about
    fields = pl.concat_str(pl.lit(origin.removesuffix("}") + ',"line":'), pl.col(OFFSET), pl.lit("}"))
    return about.with_columns(fields.alias(ORIGIN_FIELDS.name))
