"""The journal: an SQLite file with every row to be deleted, written in full before the first one is."""

import sqlite3
import threading
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path as File
from typing import Any, Literal

import msgspec

from streams.cleanup.contract import Duplicate, Fate
from streams.cleanup.survey import Findings
from streams.events.errors import Failure, Mistake

VERSION = 1
Stage = Literal["deleting", "deleted", "undoing"]
TABLES = f"""
PRAGMA user_version = {VERSION};
CREATE TABLE stage (stage);
CREATE TABLE stores (store PRIMARY KEY, about);
CREATE TABLE chunks (number INTEGER PRIMARY KEY, store, size, rows);
CREATE TABLE attempts (number INTEGER PRIMARY KEY, fates);
INSERT INTO stage VALUES ('deleting');
"""


class About(msgspec.Struct):
    address: dict[str, str]
    layout: dict[str, str]
    findings: Findings


class Journal:
    """Rows come in chunks. A chunk's attempt is noted before any row of it is deleted, and their fates afterwards."""

    def __init__(self, file: File, draft: bool = False) -> None:
        self.file, self._lock = file, threading.Lock()
        if not file.is_file():
            raise Mistake(f"no journal {file}")
        self._database = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        if draft:
            self._database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {TABLES}")
        elif self._run("PRAGMA user_version") != [(VERSION,)]:
            raise Mistake(f"{file} is not a journal of this version of streams")

    def close(self) -> None:
        self._database.close()

    @property
    def stage(self) -> Stage:
        stage: Stage = self._run("SELECT stage FROM stage")[0][0]
        return stage

    @stage.setter
    def stage(self, stage: Stage) -> None:
        self._run("UPDATE stage SET stage = ?", stage)

    @property
    def stores(self) -> dict[str, About]:
        return {store: msgspec.json.decode(about, type=About) for store, about in self._run("SELECT * FROM stores")}

    def describe(self, store: str, about: About) -> None:
        self._run("INSERT INTO stores VALUES (?, ?)", store, msgspec.json.encode(about))

    def add(self, store: str, duplicates: Sequence[Duplicate]) -> None:
        rows = zlib.compress(msgspec.json.encode(duplicates), 1)
        self._run("INSERT INTO chunks (store, size, rows) VALUES (?, ?, ?)", store, len(duplicates), rows)

    def unfinished(self, store: str) -> dict[int, int]:
        """The size of each chunk that is still to be deleted, by its number."""
        query = "SELECT number, size FROM chunks LEFT JOIN attempts USING (number) WHERE store = ? AND fates IS NULL"
        return dict(self._run(query, store))

    def attempted(self, store: str) -> dict[int, int]:
        return dict(self._run("SELECT number, size FROM chunks JOIN attempts USING (number) WHERE store = ?", store))

    def rows(self, number: int) -> list[Duplicate]:
        [(rows,)] = self._run("SELECT rows FROM chunks WHERE number = ?", number)
        try:
            return msgspec.json.decode(zlib.decompress(rows), type=list[Duplicate])
        except zlib.error as error:
            raise Failure(f"the journal {self.file} is damaged: {error}") from None

    def attempt(self, number: int) -> bool:
        """Notes that a chunk is about to be deleted, and tells whether an earlier run may have begun on it."""
        again = bool(self._run("SELECT 1 FROM attempts WHERE number = ?", number))
        self._run("INSERT OR IGNORE INTO attempts (number) VALUES (?)", number)
        return again

    def settle(self, number: int, fates: list[Fate], again: bool) -> None:
        outcome = zlib.compress(msgspec.json.encode([again, [fate.name for fate in fates]]))
        self._run("UPDATE attempts SET fates = ? WHERE number = ?", outcome, number)

    def removed(self, number: int) -> list[Duplicate]:
        """The rows of an attempted chunk that this cleanup may have deleted."""
        again, fates = self._fates(number)
        if not fates:
            return self.rows(number)
        ours = {Fate.DELETED, Fate.ORPHANED} if again else {Fate.DELETED}
        return [row for row, fate in zip(self.rows(number), fates, strict=True) if fate in ours]

    def totals(self, store: str) -> Counter[Fate]:
        return Counter(fate for number in self.attempted(store) for fate in self._fates(number)[1])

    def _fates(self, number: int) -> tuple[bool, list[Fate]]:
        [(outcome,)] = self._run("SELECT fates FROM attempts WHERE number = ?", number)
        again, names = msgspec.json.decode(zlib.decompress(outcome)) if outcome else (False, [])
        # What a second attempt finds gone, the first deleted.
        return again, [Fate.DELETED if again and name == Fate.GONE.name else Fate[name] for name in names]

    def _run(self, statement: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._database.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            raise Failure(f"cannot use the journal {self.file}: {error}") from None
