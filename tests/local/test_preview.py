import json

import pytest

from streams.api import Pipeline
from streams.formats.files import reading, text
from streams.local import ordering
from streams.local.inputs import Files
from streams.local.preview import preview

PIPELINE = """
name: p
sources: {events: {time: .at}}
steps:
  totals: {type: aggregate, input: events, window: {type: tumbling, interval: 1m}, grace: 0s, evaluate: {n: {sum: .n}}}
"""


@pytest.mark.parametrize("last", [599, 0], ids=["in order", "the last row belongs first"])
def test_each_result_and_dead_letter_is_shown_once_whatever_the_order_of_a_large_file(last, tmp_path, monkeypatch):
    monkeypatch.setattr(ordering, "HELD_BYTES", 10_000)
    for module in (reading, text):
        monkeypatch.setattr(module, "BLOCK_CHARACTERS", 2000)
    rows = [json.dumps({"at": 1_700_000_040 + second, "n": 1}) for second in [*range(600), last]]
    (file := tmp_path / "in.jsonl").write_text("\n".join(["{bad", *rows]))
    shown = {"totals": [], "dead_letters": []}

    tally = preview(Pipeline.parse(PIPELINE), Files({"events": [str(file)]}), lambda at, lines: shown[at].extend(lines))

    assert [json.loads(line)["n"] for line in shown["totals"]] == [60 + (at == last // 60) for at in range(10)]
    assert (len(shown["dead_letters"]), tally.counts["events"]["events_in"]) == (1, 602)
