"""Expressions: paths, literals, `+ - * / %` and a few functions, compiled to Polars."""

import math
import re
from dataclasses import dataclass, field
from typing import Self

import polars as pl
from lark import Token, Tree
from pydantic_core import CoreSchema, core_schema

from streams.events import values
from streams.events.batch import Batch
from streams.events.language import grammar
from streams.events.language.functions import FUNCTIONS, Program, Term, arithmetic
from streams.events.paths import QUOTED, Path

ADVICE = "write paths, numbers, quoted text, + - * / % and functions, as in .price * 2 or lower(.name)"


@dataclass(frozen=True)
class Expression:
    text: str
    paths: frozenset[Path] = field(compare=False)
    _program: Program = field(compare=False, repr=False)
    _result: pl.Expr = field(compare=False, repr=False)

    @classmethod
    def parse(cls, written: object) -> Self:
        if not isinstance(written, grammar.Scalar) or (isinstance(written, float) and not math.isfinite(written)):
            raise ValueError(f"an expression is one line of text; {ADVICE}")
        text = written.strip() if isinstance(written, str) else values.encode(written)
        [root] = grammar.parse(text, "expression", ADVICE).children
        if re.fullmatch(r"[^\W\d][\w-]*", text) and text not in grammar.KEYWORDS:
            raise ValueError(
                f"""{text} could be a field or text; write .{text} for the field, or '"{text}"' for text"""
            )
        program = Program()
        result = _compile(root, program, 0).json
        return cls(text, frozenset(program.paths), program, result)

    def evaluate(self, batch: Batch) -> pl.DataFrame:
        """For each row, its `value` as JSON text, and the `problem` that makes it a dead letter, if any."""
        return self._program.run(batch, self._result)

    def value(self) -> pl.Expr:
        """JSON text; null where an operand is missing, and where there is a problem."""
        return self._column("value")

    def problem(self) -> pl.Expr:
        """Why a row cannot be evaluated, or null. `evaluate` gives both for the price of one."""
        return self._column("problem")

    def _column(self, name: str) -> pl.Expr:
        fields = pl.struct(pl.int_range(pl.len()).alias("row"), *(path.value for path in self.paths))
        return fields.map_batches(lambda rows: self.evaluate(rows.struct.unnest())[name], return_dtype=pl.String)

    def __str__(self) -> str:
        return self.text

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        scalars = [core_schema.str_schema(), core_schema.float_schema(), core_schema.bool_schema()]
        return core_schema.no_info_plain_validator_function(
            lambda written: written if isinstance(written, cls) else cls.parse(written),
            json_schema_input_schema=core_schema.nullable_schema(core_schema.union_schema([*scalars])),
            serialization=core_schema.to_string_ser_schema(when_used="always"),
        )


def _compile(node: Token | Tree[Token], program: Program, depth: int) -> Term:
    if depth > grammar.DEEPEST or len(program.columns) > 1000:
        raise ValueError(f"an expression is nested at most {grammar.DEEPEST} deep, and has at most 1,000 steps")
    if isinstance(node, Token):
        return _leaf(node, program)
    operation = str(node.children[1 if node.data == "arithmetic" else 0])
    parts = node.children[::2] if node.data == "arithmetic" else node.children[1:]
    terms = [_compile(part, program, depth + 1) for part in parts]
    if node.data == "arithmetic":
        return arithmetic(program, terms[0], operation, terms[1])
    if node.data == "signed":
        return arithmetic(program, Term.constant(0), operation, terms[0])
    if operation not in FUNCTIONS:
        raise ValueError(f"{operation!r} is not a function; {grammar.suggestion(operation, FUNCTIONS)}")
    function = FUNCTIONS[operation]
    if not function.fewest <= len(terms) <= function.most:
        raise ValueError(f"write {operation}({function.usage})")
    return Term(program.hold(function.compile(program, *terms)), f"{operation}(…)")


def _leaf(token: Token, program: Program) -> Term:
    if token.type != "PATH" or token in grammar.KEYWORDS:
        return Term.constant(grammar.literal(token))
    if re.search(r"-[0-9]*(?:\.|$)", re.sub(QUOTED, "_", token)):
        raise ValueError(f'{token} is ambiguous; put spaces around a minus, or quote a name that holds one: ."a-1"')
    if re.fullmatch(r"[0-9.]+", token):
        raise ValueError(f'{token} is ambiguous; write a number as 0.5 or 7, and quote a name made of digits: ."5"')
    path = Path.parse(token)
    program.paths.add(path)
    return Term(path.value, path.name)
