"""Follows the tutorial as a reader does: types its commands, saves its files, and compares what is printed."""

import os
import re
import subprocess
import sysconfig
from contextlib import ExitStack

from tests.docs.editor import plain
from tests.docs.pages import ROOT, blocks
from tests.services import children
from tests.worker.harness import eventually

TUTORIAL = ROOT / "docs/tutorial.md"
LEFT_OUT = "…"


def assert_shows(shown, printed):
    """In any order, since partitions have none. A line that is only an ellipsis stands for any other lines."""
    rest = printed.splitlines()
    for line in shown:
        if line != LEFT_OUT:
            pattern = ".*".join(map(re.escape, line.split(LEFT_OUT)))
            found = [candidate for candidate in rest if re.fullmatch(pattern, candidate)]
            assert found, f"{line}\nis not in\n{printed}"
            rest.remove(found[0])
    assert LEFT_OUT in shown or rest == []
    return True


class Reader(ExitStack):
    def __init__(self, folder, brokers, prefix):
        super().__init__()
        self.folder, self.pipeline, self.prefix = folder, folder / "pipeline.yaml", f"{prefix}-"
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        self.options = {"shell": True, "cwd": folder, "env": os.environ | {"KAFKA_BROKERS": brokers, "PATH": path}}

    def follow(self, block):
        if block.language == "console":
            for command, *shown in map(str.splitlines, re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]):
                self._type(command, shown)
        elif block.language == "diff":
            before, after = (re.sub(f"(?m)^[{other}].*\n|^.", "", block.text) for other in "+-")
            assert before in self.pipeline.read_text()
            self.pipeline.write_text(self.pipeline.read_text().replace(before, after))
        elif named := re.match(r"# (\S+)\n", block.text):
            (self.folder / named[1]).write_text(block.text)
        else:
            assert plain(block.text) == plain(self.pipeline.read_text())["steps"]

    def _type(self, command, shown):
        if command.startswith(("streams run", "streams tail")):
            self._leave_running(command, shown)
        elif command.startswith("streams status"):
            eventually(lambda: assert_shows(shown, self._run(command)))
        else:
            assert_shows(shown, self._run(command))
        if command == "streams init":  # other tests share the broker
            self.pipeline.write_text(re.sub(r"\b(name|topic): ", rf"\1: {self.prefix}", self.pipeline.read_text()))

    def _run(self, command):
        ended = children.run(command, stderr=subprocess.STDOUT, **self.options)
        assert ended.returncode == 0, ended.stdout
        return ended.stdout.replace(self.prefix, "")

    def _leave_running(self, command, shown):
        screen = self.folder / f"{command}.out"
        with screen.open("wb") as output:
            process = self.enter_context(
                subprocess.Popen(f"exec {command}", stdout=output, stderr=output, **self.options)
            )
        self.callback(process.kill)
        eventually(lambda: assert_shows(shown, screen.read_text().replace(self.prefix, "")))


def test_the_tutorials_commands_run_in_order_and_print_what_it_shows(kafka, name, tmp_path):
    with Reader(tmp_path, kafka, name) as reader:
        for block in blocks(TUTORIAL, "console", "diff", "yaml"):
            reader.follow(block)
