import pytest

from streams.api import Mistake, Pipeline
from streams.broker.layout import LAYOUT_VERSION, Entry, check_layout

PIPELINE = """
name: fleet
sources: {events: {}}
steps:
  merged: {type: merge, input: events}
  newest: {type: transform, input: events, latest: {unique_key: [id], sort: at}}
sinks:
  out: {type: elasticsearch, input: newest, url: "http://localhost:9200", index: "docs-{%Y}"}
"""


@pytest.mark.parametrize(("old", "new"), [("input: newest", "input: merged"), ("docs-{%Y}", "docs")])
def test_an_edit_that_would_misread_or_strand_a_sinks_queued_rows_is_refused(old, new):
    before = Pipeline.parse(PIPELINE)
    stored = {node.changelog: Entry(LAYOUT_VERSION, node.name, node.topic, node.layout) for node in before.queues}
    check_layout(Pipeline.parse(PIPELINE.replace("docs-", "papers-")), stored)
    with pytest.raises(Mistake, match="streams reset pipeline out"):
        check_layout(Pipeline.parse(PIPELINE.replace(old, new)), stored)
