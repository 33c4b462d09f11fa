import pytest

from streams.cli.preview import preview
from streams.events.errors import Mistake

PIPELINE = "name: x\nsources: {raw: {time: .at}}\nsteps: {audits: {type: dedupe, input: raw, per: 1s}}"


def test_an_input_is_never_overwritten_by_an_output_of_the_same_name(tmp_path):
    (tmp_path / "pipeline.yaml").write_text(PIPELINE)
    (tmp_path / "audits.jsonl").write_text('{"at": 1}')
    with pytest.raises(Mistake, match="would be overwritten"):
        preview(tmp_path / "pipeline.yaml", [f"raw={tmp_path}/*.jsonl"], tmp_path)
    assert (tmp_path / "audits.jsonl").read_text() == '{"at": 1}'
