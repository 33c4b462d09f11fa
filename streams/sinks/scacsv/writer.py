"""Puts the outbox's files on disk, each exactly once.

Rows go to a draft with a name of its own, and the memo says how long the draft is. Only a committed memo lets a draft
be renamed, so a missing draft has been published. The outbox fixes every byte of a file: a writer that repeats work
after a crash, or one that has lost its partition, can only write the same bytes to the same place.
"""

import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count, pairwise
from pathlib import Path

import msgspec
import polars as pl

from streams.events.batch import DOCUMENT
from streams.events.errors import Failure, Outage
from streams.events.report import Report
from streams.sinks.contract import Writer
from streams.sinks.scacsv import folder
from streams.sinks.scacsv.dispatch import LABEL, LAST
from streams.sinks.scacsv.files import Label
from streams.sinks.scacsv.names import numbered
from streams.state import durable

MEMO_VERSION = 1
LONGEST_STEM = 40  # characters


class Draft(msgspec.Struct):
    file: str
    label: Label
    length: int = 0


class Memo(msgspec.Struct):
    version: int
    host: str
    setting: str
    """The folder as `path` names it, which may be relative."""
    folder: str
    mark: str
    unfinished: Draft | None = None
    finished: list[Draft] = []


class FileWriter(Writer):
    def __init__(self, path: Path) -> None:
        self._folder, self._setting, self._stem = path.parent.absolute(), str(path.parent), path.name[:LONGEST_STEM]
        self._host = socket.gethostname()

    def write(self, rows: pl.DataFrame, memo: bytes | None, report: Report) -> bytes | None:
        if rows.is_empty():
            return memo
        before = _decoded(memo)
        with self._as_outage():
            earlier = self._find(before) if before else self._folder
            draft = before.unfinished if before else None
            where, setting = self._folder, self._setting
            if before and draft and earlier != where:  # `path` was edited in the middle of a file
                where, setting = earlier, before.setting
            after = Memo(MEMO_VERSION, self._host, setting, str(where), folder.prepare(where), draft)
            self._write_drafts(rows, where, after)
        report.count("files", len(after.finished))
        return msgspec.json.encode(after)

    def committed(self, memo: bytes | None) -> None:
        if not (known := _decoded(memo)):
            return
        with self._as_outage():
            where = self._find(known)
            if known.finished and where.is_dir():
                for draft in known.finished:
                    _publish(where, draft)
                durable.sync(where)
                _sweep(where, known.finished[-1].label)

    def _write_drafts(self, rows: pl.DataFrame, where: Path, memo: Memo) -> None:
        created = []
        try:
            for start, stop in pairwise(sorted({0, *rows[LABEL].is_not_null().arg_true(), rows.height})):
                text = rows[DOCUMENT][start:stop].str.join().item()
                if label := rows[LABEL][start]:
                    _finish(memo)
                    memo.unfinished = self._draft(msgspec.json.decode(label, type=Label))
                    created.append(where / memo.unfinished.file)
                    text = memo.unfinished.label.header + text
                _extend(where, memo.unfinished, text.encode())
                if rows[LAST][stop - 1]:
                    _finish(memo)
            durable.sync(where)
        except OSError:
            for file in created:  # the next try makes its own
                with suppress(OSError):
                    file.unlink()
            raise

    def _draft(self, label: Label) -> Draft:
        return Draft(f".{self._stem}.{label.series}-{label.place}-{secrets.token_hex(8)}.part", label)

    def _find(self, memo: Memo) -> Path:
        """Where the memo's drafts are. In a folder that is not shared, they would all look published."""
        if folder.mark_of(self._folder) == memo.mark:
            return self._folder
        earlier, same_host = Path(memo.folder), memo.host == self._host
        edited = memo.setting != self._setting and (same_host or folder.mark_of(earlier) == memo.mark)
        cleared = same_host and earlier == self._folder
        if edited or cleared:
            return earlier
        raise Outage(
            f"{self._folder} is not the folder that holds the earlier files ({earlier} on {memo.host}); all workers "
            f"must share it. To go on here instead, write {memo.mark} into {self._folder / folder.MARK}"
        )

    @contextmanager
    def _as_outage(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Outage(f"cannot write to {self._folder}: {error.strerror}") from None


def _decoded(memo: bytes | None) -> Memo | None:
    if memo and (version := msgspec.json.decode(memo).get("version")) != MEMO_VERSION:
        raise Failure(f"the files in progress were recorded by another release, in format {version}")
    return msgspec.json.decode(memo, type=Memo) if memo else None


def _extend(where: Path, draft: Draft | None, content: bytes) -> None:
    if draft is None:
        raise Failure("the outbox starts in the middle of a file; run streams reset for this sink")
    file = where / draft.file
    if draft.length and (not file.exists() or file.stat().st_size < draft.length):
        raise Outage(f"{file} is a file in progress, and was removed or cut short; put it back, or reset this sink")
    folder.write_at(file, draft.length, content)
    draft.length += len(content)


def _finish(memo: Memo) -> None:
    if memo.unfinished:
        memo.finished.append(memo.unfinished)
        memo.unfinished = None


def _publish(where: Path, draft: Draft) -> None:
    names = chain([draft.label.name], (numbered(draft.label.spare_name, use) for use in count(1)))
    file = where / draft.file
    with suppress(FileNotFoundError):
        file.stat()
        while not folder.rename_if_free(file, where / f"{next(names)}.csv"):
            pass


def _sweep(where: Path, published: Label) -> None:
    """Removes what crashed or replaced writers drafted of files that are now published."""
    drafts = re.compile(rf"\..*\.{published.series}-([0-9]+)-[0-9a-f]+\.part")
    for match in filter(None, map(drafts.fullmatch, os.listdir(where))):  # noqa: PTH208
        if int(match[1]) <= published.place:
            (where / match[0]).unlink(missing_ok=True)
