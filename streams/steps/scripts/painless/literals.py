"""Numbers, strings and regular expressions."""

import json
import math
import re

from lark import Token

from streams.steps.scripts.engine import check_syntax
from streams.steps.scripts.painless.code import Code
from streams.steps.scripts.painless.parser import refusal

_SPACES = r" \t\n\x0B\f\r"
_LINE_END = r"(?:\r\n|[\n\r\x85\u2028\u2029])"
_OUTSIDE_CLASS = {
    r"\s": f"[{_SPACES}]",
    r"\S": f"[^{_SPACES}]",
    r"\A": "(?<![^])",
    r"\z": "(?![^])",
    r"\Z": f"(?={_LINE_END}?(?![^]))",
}
_INSIDE_CLASS = {r"\s": _SPACES}
_SHARED_ESCAPES = "bBdDwWfnrtuxk"
_REGEX_PIECE = re.compile(r"\\.|&&|\[\^?\]?|\(\?(?![:=!<])|[*+?}]\+|.", re.DOTALL)


def number(token: Token, sign: str = "") -> Code:
    text = token.lower()
    if text.startswith("0x") or not re.search("[.efd]", text):
        digits, kind, bits = (text[:-1], "long", 64) if text.endswith("l") else (text, "int", 32)
        try:
            value = int(sign + digits, 16 if text.startswith("0x") else 8 if text.startswith("0") else 10)
        except ValueError:
            raise refusal(token, f"invalid number {token}") from None
        if not -(1 << bits - 1) <= value < 1 << bits - 1:
            raise refusal(token, f"{sign}{token} is too large for {'a long' if bits == 64 else 'an int; add an L'}")
        return Code(f"({value}{'n' if kind == 'long' else ''})", kind)
    if text.endswith("l") or not math.isfinite(real := float(sign + text.rstrip("fd"))):
        raise refusal(token, f"invalid number {token}")
    kind = "float" if text.endswith("f") else "double"
    return Code(f"$.{kind}({real!r})", kind)


def string(token: Token) -> Code:
    def unescape(match: re.Match[str]) -> str:
        if match[1] not in ("\\", token[0]):
            raise refusal(token, f"the only escapes in this string are \\\\ and \\{token[0]}")
        return match[1]

    return Code(json.dumps(re.sub(r"\\(.)", unescape, token[1:-1], flags=re.DOTALL)), "String")


def regex(token: Token) -> Code:
    """Rewrites what JavaScript reads differently from Java, and refuses what it cannot express."""
    source, _, flags = token[1:].rpartition("/")
    if unknown := set(flags) - set("ims"):
        raise refusal(token, f"the regular expression flag {min(unknown)} is not supported")
    outside = _OUTSIDE_CLASS | ({} if "m" in flags else {"$": _OUTSIDE_CLASS[r"\Z"]})
    pieces, in_class = [], False
    for piece in _REGEX_PIECE.findall(source):
        rewritten = (_INSIDE_CLASS if in_class else outside).get(piece)
        if rewritten is None and _differs(piece, in_class):
            raise refusal(token, f"{piece} in a regular expression is not supported")
        in_class = piece != "]" if in_class else piece.startswith("[")
        pieces.append(rewritten or piece)
    source, flags = "".join(pieces), "".join(sorted(set(flags)))
    try:
        check_syntax(f"/{source}/{flags}")
    except ValueError:
        raise refusal(token, f"invalid regular expression {token}") from None
    return Code(f'$.pattern({json.dumps(source)}, "{flags}")', "Pattern")


def _differs(piece: str, in_class: bool) -> bool:
    if piece.startswith("\\"):
        return piece[1].isalpha() and piece[1] not in _SHARED_ESCAPES
    if in_class:
        return piece == "&&" or piece.startswith("[")
    return piece in ("[]", "[^]", "(?", "*+", "++", "?+", "}+")
