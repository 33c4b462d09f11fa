"""Painless source to a syntax tree, and errors that name their line."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any, cast

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken
from lark.lark import PostLex

from streams.steps.scripts.painless.library import library


class Node(Tree[Any]):
    """The grammar fixes what each child is: a node, a token or None."""

    children: list[Any]


def line_of(where: Node | Token) -> int:
    return (where.line if isinstance(where, Token) else getattr(where.meta, "line", None)) or 1


def refusal(where: Node | Token, message: str) -> ValueError:
    return ValueError(f"line {line_of(where)}: {message}")


def parse(source: str) -> Node:
    try:
        return cast(Node, _parser().parse(source))
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and not error.token:
            raise ValueError(f"line {len(source.rstrip().splitlines())}: the script ends too soon") from None
        raise ValueError(f"line {error.line}: {_explain(error, source)}") from None


class _Semicolons(PostLex):
    """Painless lets the last statement of a block or script go without its semicolon."""

    always_accept = ("_CLOSE",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        token = None
        for token in stream:
            if token.type == "_CLOSE":
                yield Token.new_borrow_pos("_SEMICOLON", "}", token)
            yield token
        if token is not None:
            yield Token.new_borrow_pos("_SEMICOLON", "", token)


@cache
def _parser() -> Lark:
    names = "|".join(re.escape(name) for name in sorted(library().types, reverse=True))
    grammar = (files(__package__) / "grammar.lark").read_text(encoding="utf-8") + f"\nTYPE_NAME.2: /({names})\\b/\n"
    return Lark(grammar, parser="lalr", postlex=_Semicolons(), propagate_positions=True, tree_class=Node)


def _explain(error: UnexpectedInput, source: str) -> str:
    position = error.pos_in_stream or 0
    found = str(error.token) if isinstance(error, UnexpectedToken) else source[position]
    # A type that we lack reads as a variable, so the parser stumbles on it or just after it.
    before = re.search(r"\b([A-Z]\w*|byte|short)(\[|\))?\s*$", source[max(position - 80, 0) : position])
    for word in (before[1] if before else "", found):
        if re.fullmatch(r"[A-Z]\w*|byte|short", word) and word not in library().types:
            return f"the type {word} is not supported"
    return f"syntax error at {found!r}"
