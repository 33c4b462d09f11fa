"""The command lines in the manual are held to the real command."""

import re
import shlex
from importlib.util import find_spec
from itertools import takewhile

import pytest
import typer.main
from typer.testing import CliRunner

from streams.cli import app
from tests.docs.pages import PAGES, ROOT, blocks, code_spans

STREAMS = typer.main.get_command(app)
IN_THE_REPOSITORY = re.compile(r"(?<![\w/.-])(?:benchmarks|deploy|docs|examples|schemas|tests)/[\w/.*-]*\w")
SHELL = ("sh", "bash", "console")


def shell_lines(block):
    lines = block.text.replace("\\\n", " ").splitlines()
    return [line[2:] for line in lines if line.startswith("$ ")] if block.language == "console" else lines


def arguments_in(line):
    """The arguments of each `streams` command in a line of shell."""
    for call in re.finditer(r"(?:^|[|;&] *|bin/)streams (?=[a-z-])", line):
        words = shlex.shlex(line[call.end() :], posix=True, punctuation_chars=True)
        words.whitespace_split = True
        given = takewhile(lambda word: word[:1] not in tuple("|;&<>"), words)
        yield [word for word in given if not word.endswith("[@]}")]


def resolve(words):
    """The command that the words name, and the rest of them."""
    command = STREAMS
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


def needs_only_the_repository(words):
    files = [word.rpartition("=")[2] for word in words[1:] if word != "--input"]
    return words[0] in ("preview", "validate", "test") and all(map(IN_THE_REPOSITORY.fullmatch, files))


CALLS = [
    pytest.param(words, id=f"{block} {words[0]}")
    for page in PAGES
    for block in blocks(page, *SHELL)
    for line in shell_lines(block)
    for words in arguments_in(line)
]


@pytest.mark.parametrize("words", CALLS)
def test_a_command_line_parses(words):
    command, rest = resolve(words)
    command.make_context(command.name, [word for word in rest if word != "--help"])


@pytest.mark.parametrize("words", [call for call in CALLS if needs_only_the_repository(*call.values)])
def test_a_command_line_that_needs_only_the_repository_runs(words, monkeypatch):
    monkeypatch.chdir(ROOT)
    expanded = [str(file) for word in words for file in ("*" in word and sorted(ROOT.glob(word))) or [word]]
    result = CliRunner().invoke(app, expanded, catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_options_that_a_sentence_names_exist(page):
    for span in code_spans(page):
        if span.startswith("streams "):
            command, rest = resolve(re.split(r"\|| ", span)[1:])
            known = {"--help", *(name for each in command.params for name in each.opts + each.secondary_opts)}
            assert set(re.findall(r"--[a-z-]+", " ".join(rest))) <= known, span


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_modules_and_make_targets_that_a_page_names_exist(page):
    code = "\n".join([*code_spans(page), *(line for block in blocks(page, *SHELL) for line in shell_lines(block))])
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert [path for path in IN_THE_REPOSITORY.findall(code) if not any(ROOT.glob(path))] == []
    assert [module for module in re.findall(r"python3? -m ([\w.]+)", code) if not find_spec(module)] == []
    assert [target for target in re.findall(r"^make ([a-z-]+)", code, re.MULTILINE) if target not in targets] == []
