import random

import msgspec
import polars as pl
import pytest

from streams.api import Pipeline, Run
from streams.events.errors import Failure
from streams.flow import frames
from streams.state.packing import unpack


def test_rows_are_split_into_frames_that_a_broker_takes_with_the_signal_behind_them():
    rng = random.Random(1)
    rows = pl.DataFrame({"noise": [rng.randbytes(rng.choice([10, 5000])) for _ in range(2000)]})
    signal = frames.Signal("in", 0, 1, 5)
    messages = frames.encode(7, rows, signal)
    decoded = [frames.decode(message, 7, "step") for message in messages]
    assert max(map(len, messages)) < frames.LARGEST_FRAME + 100
    assert pl.concat(unpack(frame.rows) for frame in decoded).equals(rows)
    assert [frame.signal for frame in decoded] == [None] * (len(decoded) - 1) + [signal]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (frames.encode(8, None, frames.Signal("in", 0, 1))[0], "streams reset"),
        (msgspec.msgpack.encode([2, "anything"]), "version 2"),
        (b'{"a": 1}', "something other than Streams"),
    ],
)
def test_a_frame_that_might_be_misread_is_refused(message, reason):
    with pytest.raises(Failure, match=reason):
        frames.decode(message, 7, "step")


def test_a_record_too_large_for_its_topic_is_a_dead_letter_and_its_neighbours_pass():
    run = Run(Pipeline.parse("{name: t, sources: {a: {}}, sinks: {out: {type: kafka, input: a, topic: out}}}"))
    run._runner.host.record_limits["out"] = 100_000
    run.send("a", [{"n": 1}, {"n": "x" * 100_000}, {"n": 3}])
    assert [value for _, value in run.records["out"]] == [b'{"n":1}', b'{"n":3}']
    (letter,) = run.dead_letters
    assert (letter["step"], len(letter["original"])) == ("out", 100_008)


def test_the_lists_in_a_row_count_towards_its_size():
    step = "{type: aggregate, input: a, window: {type: tumbling, interval: 1m}, evaluate: distribution_concatenation}"
    run = Run(Pipeline.parse(f"{{name: t, sources: {{a: {{}}}}, steps: {{s: {step}}}}}"))
    run._runner.host.record_limits["t.s.shuffle"] = 140_000  # takes the text of the samples, but not their list too
    values = [{"type": "distribution", "value": {"samples": [{"value": 1, "rate": 1}] * n}} for n in (1, 5000)]
    run.send("a", [{"name": "m", "value": value} for value in values])
    run.finish()
    assert [result["metadata"]["aggregate"]["event_count"] for result in run.output("s")] == [1]
    assert [letter["origin"]["offset"] for letter in run.dead_letters] == [1]


def test_an_event_whose_patch_would_not_fit_in_the_shuffle_is_a_dead_letter():
    run = Run(Pipeline.parse("{name: t, sources: {a: {}}, steps: {m: {type: merge, input: a}}}"))
    run.send("a", [{"reg": "A", "computeDate": 0, "samples": {"s": text}} for text in ("x" * 9 * 2**20, "small")])
    run.finish()
    assert [document["s"] for document in run.output("m")] == ["small"]
    assert [letter["origin"]["offset"] for letter in run.dead_letters] == [0]
