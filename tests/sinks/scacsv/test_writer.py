import errno
import os
import shutil
import socket
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
import polars as pl
import pytest

from streams.events.errors import Outage
from streams.events.report import Report
from streams.sinks.scacsv import folder
from streams.sinks.scacsv.files import Label
from streams.sinks.scacsv.writer import FileWriter
from streams.state import durable

FILES = {f"f{place}.csv": "n\n" + "".join(f"{place}.{row}\n" for row in range(5)) for place in (1, 2, 3)}
OUTBOX = pl.DataFrame(
    {
        ".": f"{place}.{row}\n",
        "label": None if row else msgspec.json.encode(Label("ab", place, "n\n", f"f{place}", f"f{place}")).decode(),
        "last": row == 4,
    }
    for place in (1, 2, 3)
    for row in range(5)
)


class Killed(BaseException):
    pass


class Host:
    """Keeps what a worker would commit."""

    def __init__(self, out, memo=None, offset=0):
        self.writer, self.memo, self.offset = FileWriter(out / "cpu.csv"), memo, offset

    def step(self, rows=4):
        self.memo = self.writer.write(OUTBOX.slice(self.offset, rows), self.memo, Report("files"))
        self.offset += rows

    def run(self, rows=4):
        self.writer.committed(self.memo)
        while self.offset < OUTBOX.height:
            self.step(rows)
            self.writer.committed(self.memo)


def all_in(out):
    return {file.name: file.read_text() for file in out.iterdir() if file.name != folder.MARK}


def collect(out, into):
    """Moves finished files away, as their reader does."""
    for file in out.glob("*.csv"):
        assert file.name not in into
        into[file.name] = file.read_text()
        file.unlink()


def fail_at(patch, moment, error):
    """Raises after some use of the disk, or in the middle of a write. Returns the list of moments passed."""
    passed = []

    def failing(name, operation):
        def call(*arguments):
            passed.extend(["during", "after"])
            if len(passed) - 1 == moment:
                if name == "write_at":
                    operation(*arguments[:2], arguments[2][:3])
                raise error
            result = operation(*arguments)
            if len(passed) == moment:
                raise error
            return result

        return call

    for module, name in ((folder, "write_at"), (durable, "sync"), (folder, "rename_if_free")):
        patch.setattr(module, name, failing(name, getattr(module, name)))
    return passed


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))])
def test_a_kill_or_a_full_disk_at_any_point_gives_each_file_once(tmp_path, error):
    for moment in count(1):
        out, collected = tmp_path / str(moment), {}
        first = Host(out)
        with pytest.MonkeyPatch.context() as patch, suppress(Killed, Outage):
            passed = fail_at(patch, moment, error)
            first.run()
        collect(out, collected)
        Host(out, first.memo, first.offset).run(rows=3)
        collect(out, collected)
        assert (collected, all_in(out)) == (FILES, {})
        if len(passed) < moment:
            break
    assert moment > 20


@pytest.mark.parametrize("frozen_at", range(1, 15, 2))
@pytest.mark.parametrize("resumed_after", [0, 1, 3])
def test_a_writer_that_lost_its_partition_harms_no_file(out, frozen_at, resumed_after):
    zombie, collected = Host(out), {}
    zombie.step(frozen_at)
    owner = Host(out, zombie.memo, zombie.offset)
    for _ in range(resumed_after):
        owner.writer.committed(owner.memo)
        owner.step()
    collect(out, collected)
    zombie.writer.committed(zombie.memo)
    with suppress(Outage):
        zombie.step(7)
    owner.run()
    collect(out, collected)
    assert collected == FILES


def test_another_host_waits_until_the_folder_is_shared(tmp_path, monkeypatch):
    first = Host(tmp_path / "a")
    first.step(7)
    (tmp_path / "a").rename(tmp_path / "volume")
    monkeypatch.setattr(socket, "gethostname", lambda: "other")
    second = Host(tmp_path / "b", first.memo, first.offset)
    with pytest.raises(Outage, match="must share it"):
        second.run()
    (tmp_path / "b").symlink_to(tmp_path / "volume")
    second.run()
    assert all_in(tmp_path / "volume") == FILES


def test_workers_in_different_directories_do_not_scatter_a_relative_path(tmp_path, out, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = Host(Path("out"))
    first.step(5)
    monkeypatch.chdir(out)
    with pytest.raises(Outage, match="must share it"):
        Host(Path("out"), first.memo, first.offset).run()


def test_a_cleared_folder_is_made_again(out):
    host = Host(out)
    host.step(10)
    host.writer.committed(host.memo)
    shutil.rmtree(out)
    Host(out, host.memo, host.offset).run()
    assert all_in(out) == {"f3.csv": FILES["f3.csv"]}


def test_a_removed_draft_is_an_outage_and_never_a_torn_file(out):
    host = Host(out)
    host.step(2)
    next(out.glob(".*.part")).unlink()
    with pytest.raises(Outage, match="put it back"):
        host.run()
    assert all_in(out) == {}


def test_a_file_is_finished_where_it_was_begun_when_the_path_is_edited(tmp_path):
    first = Host(tmp_path / "old")
    first.step(2)
    Host(tmp_path / "new", first.memo, first.offset).run(rows=3)
    assert list(all_in(tmp_path / "old")) == ["f1.csv"]
    assert all_in(tmp_path / "old") | all_in(tmp_path / "new") == FILES


@pytest.mark.parametrize("exclusive_rename", [folder._renameat2, None])
def test_a_file_in_the_way_is_left_alone(out, monkeypatch, exclusive_rename):
    monkeypatch.setattr(folder, "_renameat2", exclusive_rename)
    out.mkdir()
    (out / "f1.csv").write_text("foreign")
    Host(out).run()
    assert all_in(out) == FILES | {"f1.csv": "foreign", "f1_2.csv": FILES["f1.csv"]}


def test_a_folder_that_cannot_be_made_fails_the_check(pipeline, out):
    sink = pipeline().sinks["files"].sink
    sink.check()
    out.write_text("a file")
    with pytest.raises(Outage, match="not a folder"):
        sink.check()
