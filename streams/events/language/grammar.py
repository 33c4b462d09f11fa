"""The syntax of conditions and expressions."""

import json
import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

from lark import Lark, Token, Tree, UnexpectedInput

from streams.events.paths import PATH

Scalar = str | int | float | bool | None

LONGEST_TEXT = 200_000
DEEPEST = 64
NUMBER = r"(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
KEYWORDS: dict[str, Scalar] = {"true": True, "false": False, "null": None}
_PATH = PATH.replace("/", r"\/").replace(r"\x00-\x1f", r"\000-\037")  # as Lark wants them written
GRAMMAR = rf"""
comparison: SUBJECT OPERATOR (STRING | WORD | list)?
list: "[" ((STRING | ITEM) ("," (STRING | ITEM))* ","?)? "]"

expression: sum
?sum: product | sum ADDITIVE product -> arithmetic
?product: factor | product MULTIPLICATIVE factor -> arithmetic
?factor: NUMBER | DURATION | STRING | PATH | "(" sum ")"
    | ADDITIVE factor -> signed
    | FUNCTION "(" (sum ("," sum)*)? ")" -> call

SUBJECT: /{_PATH}|\./
OPERATOR: /(?<=\s)[^\s\["']+/
WORD: /(?<=\s)[^\s\["']\S*/
ITEM: /[^\s,\[\]"']+/
STRING.2: /"(?:[^"\\]|\\.)*"|'[^']*'/
NUMBER.2: /{NUMBER}(?![\w.@$])/
DURATION.2: /[0-9]+(?:ms|s|m|h|d)(?![\w.@$])/
FUNCTION.2: /[A-Za-z_]+(?=\s*\()/
PATH: /{_PATH}/
ADDITIVE: "+" | "-"
MULTIPLICATIVE: "*" | "/" | "%"
%ignore /\s+/
"""


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, parser="lalr", start=["comparison", "expression"])


def parse(text: str, start: str, advice: str) -> Tree[Token]:
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"a condition or expression has at most {LONGEST_TEXT:,} characters")
    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        at_end = getattr(getattr(error, "token", None), "type", None) == "$END"
        place = "it ends too soon" if at_end else f"{text[error.pos_in_stream :][:20]!r} is unexpected"
        raise ValueError(f"cannot read {text[:200]!r}: {place}; {advice}") from None


def literal(token: Token) -> Scalar:
    """The value of a quoted string, or of a word: a number, `true`, `false`, `null` or else text."""
    if token.type == "STRING":
        return _unquoted(token)
    if not re.fullmatch(NUMBER, token.removeprefix("-")):
        return KEYWORDS.get(token, str(token))
    if not math.isfinite(float(token)):
        raise ValueError(f"{token[:40]} is too large a number")
    number: int | float = json.loads(token)
    return number


def _unquoted(quoted: str) -> str:
    if quoted[0] == "'":
        return quoted[1:-1]
    # Other escapes stay as they are, since `\d` and `\b` belong to regular expressions.
    text = re.sub(r'(?:\\u[0-9a-fA-F]{4})+|\\["\\nrt]', lambda escape: json.loads(f'"{escape[0]}"'), quoted[1:-1])
    text.encode()  # refuses half a surrogate pair
    return text


def suggestion(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(word.lower(), names, 1)
    return f"did you mean {close[0]}?" if close else f"use one of {', '.join(names)}"
