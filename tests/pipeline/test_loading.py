import pytest

from streams.api import Mistake, Pipeline

GOOD = """\
name: fleet
sources:
  metrics: {time: .at}
steps:
  cpu:
    type: aggregate
    input: metrics
    window: {type: tumbling, interval: 5m}
    evaluate: average
sinks:
  out: {type: kafka, input: cpu, topic: out}
"""


def mistakes(text):
    with pytest.raises(Mistake) as raised:
        Pipeline.parse(text)
    return str(raised.value).splitlines()


def test_every_mistake_is_reported_in_one_pass_with_its_line_and_a_suggestion():
    text = (
        GOOD.replace("time:", "tiem:").replace("5m", "soon").replace("input: cpu", "input: cpu.alert") + "kafak: {}\n"
    )
    assert mistakes(text) == [
        "pipeline:3: sources.metrics.tiem: unknown key; did you mean time?",
        "pipeline:8: steps.cpu.window.interval: 'soon' is not a duration; write 500ms, 90s, 5m, 25h or 21d",
        "pipeline:11: sinks.out.input: no input 'cpu.alert'; did you mean cpu.alerts?",
        "pipeline:12: kafak: unknown key; did you mean kafka?",
    ]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("type: aggregate", "type: agregate", ":6: steps.cpu.type: unknown type 'agregate'; did you mean aggregate?"),
        ("    input: metrics\n", "", ":5: steps.cpu: needs `input`"),
        ("input: metrics", "input: cpu", ":7: steps.cpu.input: steps feed each other: cpu → cpu"),
        ("input: metrics", "input: [metrics, metrics]", "names an input twice"),
        ("interval: 5m", "interval: 5m, intervall: 1", "window.intervall: unknown key; did you mean interval?"),
        ("average", "{n: {summ: .a}}", "evaluate.n.summ: unknown key; did you mean sum?"),
        ("average", "{n: {collect: {field: .a, limt: 1}}}", "collect.limt: unknown key; did you mean limit?"),
        ("average", "{n: count}", "evaluate.n: write a result as {KIND: PATH}"),
        ("time: .at", "timezone: CEST", "write a name such as Europe/Paris"),
        ("time: .at", "timezone: Europe/Pariss", "did you mean Europe/Paris?"),
        ("topic: out", "topic: metrics", ":11: sinks.out: writes to metrics, which it also reads"),
        ("name: fleet", "name: my fleet", ":1: name: 'my fleet' cannot be a name"),
        ("name: fleet", "name: fleet\nname: other", ":2: name: is given twice"),
        ("name: fleet", "name: ${NOT_SET_ANYWHERE}", ":1: name: the variable NOT_SET_ANYWHERE is not set"),
        ("name: fleet", "name: a\nkafka: {options: {isolation.level: x}}", "isolation.level cannot be set"),
        ("  metrics: {time: .at}", "  metrics: {time: .at}\n  again: {topic: metrics}", "metrics reads this topic"),
        ("topic: out", "topic: ${OUT}", "in quotes"),
        ("sinks:\n", "sinks:\n\t", "not valid YAML"),
    ],
)
def test_one_mistake_gives_one_sentence(old, new, said):
    (line,) = mistakes(GOOD.replace(old, new))
    assert said in line


@pytest.mark.parametrize("text", ["", "- a", "name", "name: [" + "[" * 5000, "a: &a [*a]"])
def test_what_is_no_pipeline_at_all_is_refused(text):
    assert len(mistakes(text)) == 1


def test_aliases_cannot_swell_a_small_file_without_end():
    text = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 20))
    assert "more than 100,000 values" in mistakes(text)[0]


def test_a_variable_is_text_inside_its_value_and_never_yaml(monkeypatch):
    monkeypatch.setenv("SECRET", "a: {b} # ${NAME}")
    options = (
        "kafka:\n  brokers: ${NOT_SET_ANYWHERE:-a:1}\n"
        '  options: {security.protocol: plaintext, sasl.password: "${SECRET}", client.id: "$${X}"}\n'
    )
    kafka = Pipeline.parse(GOOD + options).settings.kafka
    assert kafka.brokers == "a:1"
    assert [value.get_secret_value() for value in kafka.options.values()][1:] == ["a: {b} # ${NAME}", "${X}"]
    assert "{b}" not in repr(kafka)


def test_a_syntax_error_does_not_quote_a_line_that_may_hold_a_password():
    assert "hunter2" not in mistakes(GOOD + "kafka: {options: {sasl.password: hunter2]}\n")[0]


def test_steps_may_share_settings_and_come_in_any_order():
    text = GOOD.replace("  cpu:\n", "  cpu: &shared\n").replace(
        "sinks:", "  also: {<<: *shared, input: last}\n  last: *shared\nsinks:"
    )
    order = list(Pipeline.parse(text).steps)
    assert order.index("last") < order.index("also")


def test_a_file_saved_by_windows_loads_and_a_missing_one_is_named(tmp_path):
    (tmp_path / "p.yaml").write_bytes(b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode())
    assert Pipeline.load(tmp_path / "p.yaml").name == "fleet"
    with pytest.raises(Mistake, match=r"none\.yaml: No such file"):
        Pipeline.load(tmp_path / "none.yaml")


@pytest.mark.parametrize("password", ["*hunter2", "!hunter2", "!hunter2!x", "!!hunter2"])
def test_a_password_that_yaml_takes_for_an_alias_or_a_tag_is_not_repeated(password):
    with pytest.raises(Mistake, match="in quotes") as raised:
        Pipeline.parse(f"{GOOD}kafka:\n  options:\n    sasl.password: {password}\n")
    assert "hunter2" not in str(raised.value)
