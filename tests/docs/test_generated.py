import pytest

from streams.pipeline.schema import json_schema
from tests.docs.generated import FILES


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_generated_file_is_what_the_code_gives_today(file):
    assert file.read_text() == FILES[file](), "run `make docs`"


def test_every_setting_is_described():
    models = json_schema()["$defs"]
    settings = [(name, *setting) for name, model in models.items() for setting in model.get("properties", {}).items()]
    assert [(name, key) for name, key, setting in settings if key != "type" and "description" not in setting] == []
