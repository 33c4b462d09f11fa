"""What Painless we lack is refused at load, with its line and name, or fails its event with a reason."""

import re

import polars as pl
import pytest

from streams.steps.scripts import BucketScript, EventScript


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def a = 1;\nreturn a +* 2", "line 2: syntax error at '*'"),
        ("def a = 1;\nif (a > 0) {", "line 2: the script ends too soon"),
        ("def a = 1;\nreturn a # 2", "line 2: syntax error at '#'"),
        ("\nBigDecimal total = null", "line 2: the type BigDecimal is not supported"),
        ("return new SimpleDateFormat('y')", "the type SimpleDateFormat is not supported"),
        ("def a = 1; return (short) a", "short"),
        ("byte b = 1", "the type byte is not supported"),
        ("\n\nUUID.randomUUID()", "line 3: UUID is neither a variable nor a supported class"),
        ("Math.random()", "Math.random with 0 arguments is not supported"),
        ("Instant.now()", "Instant.now with 0 arguments is not supported"),
        ("'a'\n  .sha256()", "line 2: the method sha256 with 0 arguments is not supported"),
        ("doc['a'].value.toLowercase()", "did you mean toLowerCase?"),
        ("def total = 1;\nreturn totl", "line 2: the variable totl is not defined; did you mean total?"),
        ("state.n", "the variable state is not defined"),
        ("emit(1)", "there is no function emit with 1 argument"),
        ("[].sort(String::reverseOrdering)", "String::reverseOrdering is not supported"),
        ("def a = 1; def a = 2", "the variable a is already defined"),
        ("int f() { 1 }\nint f() { 2 } f()", "line 2: the function f is already defined"),
        ("[1].forEach((a, a) -> a)", "the variable a is already defined"),
        ("break", "break is outside a loop"),
        ("1 = 2", "only a variable, a field or an index can be assigned to"),
        ("3000000000", "too large for an int"),
        (r"'a\n'", "the only escapes"),
        (r"'a' =~ /\p{Alpha}/", r"\p in a regular expression is not supported"),
        ("'a' =~ /a++/", "++ in a regular expression is not supported"),
        ("'a' =~ /(a/", "invalid regular expression"),
        ("[" * 3000 + "]" * 3000, "nested too deeply"),
        ("1" + "+1" * 40000, "at most 65535 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_what_cannot_run_is_refused_at_load(source, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        EventScript.model_validate(source)


def test_each_kind_of_script_has_only_its_own_variables():
    with pytest.raises(ValueError, match="the variable doc is not defined"):
        BucketScript.model_validate("doc['a'].value")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def m = [:];\nm.list.add(1)", "line 2: NullPointerException: add() was called on null"),
        ("\n\ndoc['b'].value", "line 3: IllegalStateException: the event has no value for b"),
        ("[1].collect(x -> {\n  def y = 0;\n  return x / y;\n})", "line 3: ArithmeticException: / by zero"),
        ("doc['a'].value.size()", "String has no supported method size/0"),
        ("throw new IllegalStateException('no ' + doc['a'].value)", "IllegalStateException: no Europe/Oslo"),
        ("try { ZoneId.of(doc['a'].value).id } catch (Exception e) { 'hidden' }", '"Europe/Oslo" is unknown'),
        ("def l = []; l.add(l); l", "contains itself"),
        ("int f(int n) { f(n + 1) } f(0)", "call stack"),
        ("while (true) { try { for (;;) {} } catch (Exception e) {} }", "more than 1 s"),
        ("def all = []; while (true) { all.add(new long[1000000]) }", "more than 128 MB"),
    ],
)
def test_an_event_that_fails_says_why(source, reason):
    outcome = EventScript(source=source).compile(None).evaluate(pl.Series(['{"a": "Europe/Oslo"}']), pl.Series([0]))
    assert outcome.values == [None]
    assert reason in outcome.failures[0].reason
