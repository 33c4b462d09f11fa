import pytest

from streams.api import Mistake, Pipeline, Run
from tests.steps.transform.pipelines import by_key, documents, pipeline

TOTAL = {"sum": {"field": "v"}}
SAVED = '''# Made in Kibana
PUT _transform/totals?defer_validation=true
{
  "source": {"index": ["shop-*"], "query": {"prefix": {"url.keyword": "http://a#b"}}},  // only ours
  "dest": {"index": "totals"}, /* two
  lines */ "description": "", "sync": {"time": {"field": "at", "delay": "60s"}}, "_meta": {},
  "settings": {"max_page_search_size": 500}, "frequency": "5m",
  "pivot": {
    "group_by": {"k": {"terms": {"script": {"source": """
      // a "comment"
      return doc['k'].value + "\\\\";
    """}}}},
    "aggs": {"total": {"sum": {"field": "v"}}}
  }
}
'''
FILE = """
name: test
sources: {in: {topic: in}}
steps: {t: {type: transform, input: in, from: saved.txt, frequency: 0s}}
"""


def load(folder, saved):
    (folder / "saved.txt").write_text(saved)
    (folder / "pipeline.yaml").write_text(FILE)
    return Pipeline.load(folder / "pipeline.yaml")


def test_a_request_copied_from_kibanas_console_runs(tmp_path):
    with Run(load(tmp_path, SAVED)) as run:
        for url in ("http://a#b/1", "http://other", "http://a#b/2"):
            run.send("in", [{"k": "x", "v": 2, "url": url}])
        assert documents(run) == [{"k": "x\\", "total": 4}]


def test_a_mistake_in_a_saved_request_is_told_with_its_line(tmp_path):
    with pytest.raises(Mistake, match=r"saved\.txt, line 13"):
        load(tmp_path, SAVED.replace('"aggs":', '"aggs"'))


def test_a_bound_on_the_time_field_must_be_a_date():
    with pytest.raises(Mistake, match="not a date"):
        pipeline({"time": ".at"}, pivot=by_key(a=TOTAL), source={"query": {"range": {"at": {"gt": "soon"}}}})


def script(path):
    return {"bucket_script": {"buckets_path": {"a": path}, "script": "params.a"}}


@pytest.mark.parametrize(
    ("step", "told"),
    [
        (
            {"pivot": by_key(a={"significant_terms": {"field": "v"}})},
            "'significant_terms' is not a supported aggregation",
        ),
        ({"pivot": by_key(a={"terms": {"field": "v", "order": {"_key": "asc"}}})}, "order"),
        ({"pivot": by_key(a={"percentiles": {"field": "v", "hdr": {}}})}, "hdr"),
        ({"pivot": by_key(a={"sum": {}})}, "field or script"),
        ({"pivot": by_key(a=TOTAL | {"aggs": {"b": TOTAL}})}, "no sub-aggregations"),
        ({"pivot": by_key(k=TOTAL)}, "clash"),
        ({"pivot": by_key(a=TOTAL, b=script("c"))}, "'c' names no aggregation"),
        ({"pivot": by_key(a={"stats": {"field": "v"}}, b=script("a.mean"))}, "a.avg"),
        ({"pivot": by_key(a=script("b"), b=script("a"))}, "leads back to itself"),
        ({"pivot": by_key(a=TOTAL), "source": {"query": {"match": {"a": "b"}}}}, "'match' is not a supported query"),
        ({"pivot": by_key(a=TOTAL), "source": {"query": {"range": {"a": {"gt": "now-1x"}}}}}, "not date math"),
        ({"pivot": by_key(a=TOTAL), "source": {"runtime_mappings": {}}}, "runtime_mappings"),
        ({"pivot": by_key(a=TOTAL), "dest": {"index": "a", "pipeline": "b"}}, "pipeline"),
        ({"pivot": by_key(a=TOTAL), "settings": {"dates_as_epoch_millis": True}}, "dates_as_epoch_millis"),
        ({"pivot": by_key(a=TOTAL), "retention_policy": {"time": {"field": "b", "max_age": "1d"}}}, "reads .b"),
        ({}, "either pivot or latest"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(step, told):
    with pytest.raises(Mistake) as refusal:
        pipeline(**step)
    assert told in str(refusal.value)
