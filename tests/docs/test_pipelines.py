"""Every pipeline in the manual loads, and so does every part of one when it is set in a small pipeline."""

import json
import re
import sys

import pytest

from streams.api import Mistake, Pipeline
from streams.cases.model import CaseSettings, FileSettings
from streams.pipeline.kinds import KINDS
from tests.docs.editor import plain, underlined
from tests.docs.pages import PAGES, ROOT, blocks

AGGREGATE = {"type": "aggregate", "input": "events", "group_by": ".app", "window": {"type": "tumbling", "interval": 60}}
FEEDERS = {"duplicates": {"type": "dedupe", "input": "events", "per": "1h"}}
NUMBERS = {"total": {"sum": ".value"}, "value.value": {"sum": ".value"}}
TRANSFORM = {"type": "transform", "input": "events"}
GROUPS = {"key": {"terms": {"field": "key"}}}
FILES = {
    r"schema: ([\w.-]+\.avsc)": (ROOT / "schemas/metric.avsc").read_text(),
    r"from: ([\w.-]+)": 'PUT _transform/example\n{"latest": {"unique_key": ["id"], "sort": "at"}}',
}
BLOCKS = [block for page in PAGES for block in blocks(page, "yaml")]
CASES = [block for block in BLOCKS if isinstance(plain(block.text), list) or "cases" in plain(block.text)]


def places_for(part):
    """The pipelines that a block may be a part of."""
    yield part
    for section, kinds in KINDS.items():
        if all(isinstance(entry, dict) and entry.get("type") in kinds for entry in part.values()):
            yield {section: part}
    yield {"sources": {"events": part}}
    yield {"steps": {"step": AGGREGATE | {"evaluate": NUMBERS} | part}}
    yield {"steps": {"step": AGGREGATE | {"evaluate": NUMBERS, "alerts": part}}}
    yield {"steps": {"step": TRANSFORM | part}}
    yield {"steps": {"step": TRANSFORM | {"pivot": {"group_by": GROUPS, "aggregations": part}}}}


def completed(part):
    """With a name, and with a source or step for each input that it lacks."""
    if "name" in part and "sources" in part:
        return part
    sources, steps = dict(part.get("sources", {})), dict(part.get("steps", {}))
    for entry in [*steps.values(), *part.get("sinks", {}).values()]:
        for stream in entry["input"] if isinstance(entry["input"], list) else [entry["input"]]:
            name, _, output = stream.partition(".")
            if name not in steps and output:
                steps[name] = FEEDERS.get(output, AGGREGATE | {"evaluate": "sum", "alerts": {"a": {"absent": "1m"}}})
                name = "events"
            if name not in steps:
                sources.setdefault(name, {"topic": f"{name}-input"})
    return {"name": "example"} | part | {"sources": sources or {"events": {}}, "steps": steps}


@pytest.fixture
def surroundings(block, tmp_path, monkeypatch):
    """The files, variables and Python module that a block expects of its reader."""
    monkeypatch.chdir(tmp_path)
    for pattern, text in FILES.items():
        for file in re.findall(pattern, block.text):
            (tmp_path / file).write_text(text)
    for variable in re.findall(r"\$\{(\w+)\}", block.text):
        monkeypatch.setenv(variable, "example")
    for module, function in re.findall(r'python: "(\w+):(\w+)"', block.text):
        (code,) = [code.text for code in blocks(block.page, "python") if f"def {function}" in code.text]
        (tmp_path / f"{module}.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, module, raising=False)


@pytest.mark.parametrize("block", [block for block in BLOCKS if block not in CASES], ids=str)
def test_a_yaml_block_loads_and_an_editor_finds_no_fault_in_it(block, surroundings):
    refusals = []
    for place in places_for(plain(block.text)):
        text = json.dumps(completed(place))
        try:
            Pipeline.parse(text)
        except Mistake as mistake:
            refusals.append(str(mistake))
        else:
            assert not underlined(text)
            return
    pytest.fail("it loads nowhere; the nearest tries:\n" + "\n\n".join(sorted(refusals, key=len)[:3]), pytrace=False)


@pytest.mark.parametrize("block", CASES, ids=str)
def test_a_file_of_cases_or_a_list_of_actions_is_well_formed(block):
    part = plain(block.text)
    cases = [{"name": "example", "do": part}] if isinstance(part, list) else FileSettings.model_validate(part).cases
    for case in cases:
        assert CaseSettings.model_validate(case).do
