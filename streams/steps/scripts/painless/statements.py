"""Translates statements. Each public method is named after a rule of the grammar, and takes that rule's children."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from lark import Token

from streams.steps.scripts.painless.code import ZEROS, Code, converted, type_name
from streams.steps.scripts.painless.expressions import Expressions
from streams.steps.scripts.painless.parser import Node, line_of, parse, refusal
from streams.steps.scripts.painless.scope import Scope

_GIVEN_TYPES = {"params": "Map", "doc": "Map", "state": "Map", "states": "List"}
_LINE_MARK = re.compile("\0([0-9]+)\0")


@lru_cache(maxsize=256)
def translate(source: str, variables: tuple[str, ...]) -> str:
    """The body of a JavaScript function of `$` and `variables`, line for line. Raises ValueError with the line."""
    statements = parse(source).children
    functions = [node for node in statements if node.data == "function"]
    signatures = {}
    for kind, name, parameters, _ in (node.children for node in functions):
        key = f"{name}${len(parameters.children)}"
        if key in signatures:
            raise refusal(name, f"the function {name} is already defined")
        signatures[key] = type_name(kind)
    scope = Scope("def", {name: Code(name, _GIVEN_TYPES[name]) for name in variables})
    try:
        declared = "".join(_function(signatures, *node.children) for node in functions)
        body = Statements(scope, signatures).body([node for node in statements if node.data != "function"])
    except RecursionError:
        raise ValueError("line 1: the script is nested too deeply") from None
    return _on_their_lines(declared + body)


class Statements:
    """The statements of one script, function or lambda."""

    def __init__(self, scope: Scope, functions: dict[str, str]) -> None:
        self._scope = scope
        self._functions = functions
        self._expressions = Expressions(scope, functions, self._closure)

    def body(self, statements: Sequence[Node]) -> str:
        if self._scope.returns != "void":
            _return_last_value(statements)
        translated = "".join(map(self._statement, statements))
        temporaries = f"let {', '.join(self._scope.temporaries)}; " if self._scope.temporaries else ""
        return f"{temporaries}{translated} return null;"

    def callable(self, parameters: Sequence[Node], statements: Sequence[Node]) -> str:
        """Arguments take their parameters' types on entry, so that it makes no difference who calls."""
        names, conversions = [], ""
        for kind, name in (parameter.children for parameter in parameters):
            names.append(self._scope.declare(name, type_name(kind)))
            if kind is not None:
                conversions += f"{names[-1]} = {converted(Code(names[-1]), type_name(kind), name)}; "
        return f"({', '.join(names)}) => {{ {conversions}{self.body(statements)} }}"

    def block(self, *statements: Node) -> str:
        with self._inner_block():
            return f"{{ {''.join(map(self._statement, statements))}}}"

    def empty(self) -> str:
        return ""

    def function(self, _kind: Node, name: Token, *_rest: Node) -> str:
        raise refusal(name, f"the function {name} must be declared at the top of the script")

    def evaluate(self, expression: Node) -> str:
        return f"{self._expressions.code(expression).js};"

    def declaration(self, kind: Node, *variables: Node) -> str:
        declared, wanted = [], type_name(kind)
        for name, value in (variable.children for variable in variables):
            initial = ZEROS.get(wanted, "null") if value is None else self._expressions.typed(value, wanted)
            declared.append(f"{self._scope.declare(name, wanted)} = {initial}")
        return f"let {', '.join(declared)};"

    def return_value(self, value: Node | None) -> str:
        if value is not None and self._scope.returns == "void":
            raise refusal(value, "a void function cannot return a value")
        return f"return {'null' if value is None else self._expressions.typed(value, self._scope.returns)};"

    def last_value(self, value: Node) -> str:
        return f"return {converted(self._expressions.code(value), self._scope.returns, value)};"

    def if_else(self, test: Node, then: Node, otherwise: Node | None) -> str:
        translated = f"if ({self._condition(test)}) {self.block(then)}"
        return translated if otherwise is None else f"{translated} else {self.block(otherwise)}"

    def while_loop(self, test: Node, body: Node) -> str:
        return f"while ({self._condition(test)}) {self._loop_body(body)}"

    def do_loop(self, body: Node, test: Node) -> str:
        return f"do {self._loop_body(body)} while ({self._condition(test)});"

    def for_loop(self, start: Node | None, test: Node | None, step: Node | None, body: Node) -> str:
        with self._inner_block():
            first = "" if start is None else self._statement(start)
            condition = "" if test is None else self._condition(test)
            after = "" if step is None else self._expressions.code(step).js
            return f"{{ {first} for (; {condition}; {after}) {self._loop_body(body)} }}"

    def for_each(self, kind: Node | None, name: Token, source: Node, body: Node) -> str:
        items, size, at = (self._scope.temporary() for _ in range(3))
        start = f"{items} = {self._expressions.code(source).js}.items$(), {size} = {items}.length, {at} = 0"
        item = f"{items}[{at}]" if type_name(kind) == "def" else f'$.cast({items}[{at}], "{type_name(kind)}")'
        with self._inner_block():
            return (
                f"for ({start}; {at} !== {items}.length; {at}++) {{ "
                f"if ({items}.length !== {size}) $.unchanged({items}, {size}); "
                f"let {self._scope.declare(name, type_name(kind))} = {item}; {self._loop_body(body)} }}"
            )

    def break_loop(self, word: Token) -> str:
        if not self._scope.loops:
            raise refusal(word, f"{word} is outside a loop")
        return f"{word};"

    continue_loop = break_loop

    def throw(self, error: Node) -> str:
        return f"throw {self._expressions.typed(error, 'Exception')};"

    def try_catch(self, body: Node, *catches: Node) -> str:
        translated = f"try {self.block(body)} catch (thrown) {{ const error = $.asJavaError(thrown); "
        for kind, name, handler in (catch.children for catch in catches):
            with self._inner_block():
                variable = self._scope.declare(name, type_name(kind))
                translated += (
                    f'if ($.isA(error, "{type_name(kind)}")) {{ let {variable} = error; {self.block(handler)} }} else '
                )
        return translated + "throw thrown; }"

    def _statement(self, node: Node) -> str:
        return f"\0{line_of(node)}\0{getattr(self, node.data)(*node.children)} "

    def _condition(self, test: Node) -> str:
        return self._expressions.typed(test, "boolean")

    def _loop_body(self, body: Node) -> str:
        self._scope.loops += 1
        translated = self.block(body)
        self._scope.loops -= 1
        return translated

    def _closure(self, parameters: Node | Token, body: Node) -> Code:
        listed = [Node("parameter", [None, parameters])] if isinstance(parameters, Token) else parameters.children
        statements = body.children if body.data == "block" else [Node("return_value", [body], body.meta)]
        return Code(Statements(Scope("def", self._scope.visible()), self._functions).callable(listed, statements))

    @contextmanager
    def _inner_block(self) -> Iterator[None]:
        self._scope.blocks.append({})
        yield
        self._scope.blocks.pop()


def _function(signatures: dict[str, str], kind: Node, name: Token, parameters: Node, body: Node) -> str:
    function = Statements(Scope(type_name(kind)), signatures).callable(parameters.children, body.children)
    return f"const f_{name}${len(parameters.children)} = {function}; "


def _return_last_value(statements: Sequence[Node | None]) -> None:
    """A last expression is the result, even inside a last `if` or `try`."""
    last = next((node for node in reversed(statements) if node is not None and node.data != "empty"), None)
    if last is None:
        return
    if last.data == "evaluate":
        last.data = "last_value"
    elif last.data in ("block", "catch"):
        _return_last_value(last.children)
    elif last.data in ("if_else", "try_catch"):
        for branch in last.children[last.data == "if_else" :]:
            _return_last_value([branch])


def _on_their_lines(marked: str) -> str:
    """Puts each statement on its line of the source, so that the engine's errors name that line."""
    current = 1

    def advance(mark: re.Match[str]) -> str:
        nonlocal current
        before, current = current, max(current, int(mark[1]))
        return "\n" * (current - before)

    return _LINE_MARK.sub(advance, marked)
