from streams.sinks.elasticsearch import indices

OWN_MAPPING = {"properties": {"n": {"type": "integer"}}}


def test_no_first_value_narrows_a_field_for_later_ones(engine, outbox):
    sink = outbox()
    sink.send([{"average": 10, "note": "2024-01-01", "timestamp": "2024-01-01T00:00:00.000Z"}], "a")
    sink.send([{"average": 10.5, "note": "hello", "timestamp": "soon"}], "b")
    assert engine.documents({"range": {"average": {"gt": 10.25}}}).keys() == {"b"}
    types = {name: field["type"] for name, field in engine.mapping()["properties"].items()}
    assert types == {"average": "double", "note": "text", "timestamp": "date"}


def test_a_sample_that_is_sometimes_text_keeps_its_document(engine, outbox):
    sink = outbox(updates=True)
    sink.send([{"msg_id": 1, "ALT": 100}, {"msg_id": "m-2", "ALT": "N/A"}], "ab")
    assert engine.documents()["b"] == {"msg_id": "m-2", "ALT": "N/A"}
    assert engine.mapping()["properties"]["computed_date"] == {"type": "date"}


def test_a_deleted_index_comes_back_with_the_same_mapping(engine, outbox, monkeypatch):
    monkeypatch.setattr(indices, "RECHECK_SECONDS", 0)
    sink = outbox()
    sink.send([{"n": 1}], "a")
    engine.request("DELETE", engine.index)
    sink.send([{"n": 1}], "a")
    assert engine.mapping()["properties"] == {"n": {"type": "double"}}


def test_an_existing_index_is_left_alone_behind_its_alias(engine, outbox):
    engine.request("PUT", engine.index, {"mappings": OWN_MAPPING, "aliases": {f"{engine.index}-alias": {}}})
    outbox(index=f"{engine.index}-alias").send([{"n": 1}], "a")
    assert engine.mapping() == OWN_MAPPING
    assert engine.documents() == {"a": {"n": 1}}


def test_a_template_is_left_alone(engine, outbox):
    template = {"index_patterns": [f"{engine.index}*"], "template": {"mappings": OWN_MAPPING}}
    engine.request("PUT", f"_index_template/{engine.index}", template)
    outbox().send([{"n": 1}], "a")
    assert engine.mapping() == OWN_MAPPING


def test_a_legacy_template_is_left_alone(engine, outbox):
    template = {"index_patterns": [f"{engine.index}*"], "mappings": OWN_MAPPING}
    engine.request("PUT", f"_template/{engine.index}", template)
    try:
        outbox().send([{"n": 1}], "a")
    finally:
        engine.request("DELETE", f"_template/{engine.index}")
    assert engine.mapping() == OWN_MAPPING


def test_a_template_of_settings_alone_still_gets_a_sound_mapping(engine, outbox):
    template = {"index_patterns": [f"{engine.index}*"], "template": {"settings": {"gc_deletes": "5s"}}}
    engine.request("PUT", f"_index_template/{engine.index}", template)
    outbox().send([{"n": 1}], "a")
    assert engine.mapping()["properties"] == {"n": {"type": "double"}}
    assert engine.request("GET", f"{engine.index}/_settings")[engine.index]["settings"]["index"]["gc_deletes"] == "5s"
