import json

import jsonschema
import pytest
from ruamel.yaml import YAML

from streams.pipeline.schema import json_schema
from tests.docs.generated import FILES, ROOT

PIPELINES = [
    *(file for file in ROOT.glob("examples/*.yaml") if not file.name.endswith(".test.yaml")),
    ROOT / "streams/demo/pipeline.yaml",
    ROOT / "streams/cli/starter.yaml",
    ROOT / "deploy/compose/pipeline.yaml",
]


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_generated_file_is_what_the_code_gives_today(file):
    assert file.read_text() == FILES[file](), "run `make docs`"


def test_an_editor_finds_no_fault_in_the_shipped_pipelines_but_finds_a_misspelt_key():
    editor = jsonschema.Draft202012Validator(json_schema())
    for file in PIPELINES:
        text = file.read_text()
        editor.validate(json.loads(json.dumps(YAML(typ="safe").load(text), default=str)))
        assert not editor.is_valid(YAML(typ="safe").load(text.replace("input:", "inptu:")))
