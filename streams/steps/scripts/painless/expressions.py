"""Translates expressions. Each public method is named after a rule of the grammar, and takes that rule's children."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from lark import Token

from streams.steps.scripts.painless import doc_fields, literals, members, operators
from streams.steps.scripts.painless.code import ZEROS, Code, converted, type_name
from streams.steps.scripts.painless.parser import Node, refusal
from streams.steps.scripts.painless.scope import Scope, suggestion


class _Place(NamedTuple):
    """Something that can be assigned to. `setup` evaluates its receiver and key, once."""

    setup: str
    value: Code
    write: Callable[[str], str]
    is_dynamic: bool = False


@dataclass
class Expressions:
    scope: Scope
    functions: dict[str, str]  # `name$count` to the type of its result
    closure: Callable[[Node | Token, Node], Code]

    def code(self, node: Node) -> Code:
        result: Code = getattr(self, node.data)(*node.children)
        return result

    def typed(self, node: Node, wanted: str) -> str:
        return self._toward(node, lambda code: converted(code, wanted, node))

    number = staticmethod(literals.number)
    string = staticmethod(literals.string)
    regex = staticmethod(literals.regex)

    def constant(self, word: Token) -> Code:
        return Code(f"({word})", "null" if word == "null" else "boolean")

    def name(self, name: Token) -> Code:
        return self.scope.find(name)

    def list_literal(self, *items: Node) -> Code:
        return Code(f"[{', '.join(self._each(items))}]", "List")

    def map_literal(self, *keys_and_values: Node) -> Code:
        items, entries = self._each(keys_and_values), ""
        for node, key, value in zip(keys_and_values[::2], items[::2], items[1::2], strict=True):
            entries += f".set({key if node.data == 'string' else f'$.keyOf({key})'}, {value})"
        return Code(f"new Map(){entries}", "Map")

    def array_literal(self, kind: Token, _dimension: Token, *items: Node) -> Code:
        return Code(f'$.array("{kind}[]", [{", ".join(self.typed(item, kind) for item in items)}])', f"{kind}[]")

    def new_array(self, kind: Token, length: Node) -> Code:
        return Code(f'$.filledArray("{kind}[]", {self.typed(length, "int")}, {ZEROS.get(kind, "null")})', f"{kind}[]")

    def binary(self, left: Node, symbol: Token, right: Node) -> Code:
        return operators.binary(self.code(left), symbol, self.code(right))

    def compare(self, left: Node, symbol: Token, right: Node) -> Code:
        return operators.compare(self.code(left), symbol, self.code(right))

    def equal(self, left: Node, symbol: Token, right: Node) -> Code:
        return operators.equal(self.code(left), symbol, self.code(right))

    def logical(self, left: Node, symbol: Token, right: Node) -> Code:
        return Code(f"({self.typed(left, 'boolean')} {symbol} {self.typed(right, 'boolean')})", "boolean")

    def unary(self, sign: Node, operand: Node) -> Code:
        if sign.children[0] == "-" and operand.data == "number":
            return literals.number(operand.children[0], "-")
        return operators.unary(sign.children[0], self.code(operand))

    def regex_test(self, subject: Node, symbol: Token, pattern: Node) -> Code:
        method = "find$0" if symbol == "=~" else "matches$0"
        return Code(f"{self.code(pattern).js}.matcher$1({self.code(subject).js}).{method}()", "boolean")

    def conditional(self, test: Node, then: Node, otherwise: Node) -> Code:
        return operators.choice(self.typed(test, "boolean"), self.code(then), self.code(otherwise), then)

    def elvis(self, value: Node, otherwise: Node) -> Code:
        return Code(f"({self.code(value).js} ?? {self.code(otherwise).js})")

    def instance_of(self, value: Node, kind: Node) -> Code:
        return Code(f'$.isA({self.code(value).js}, "{type_name(kind)}")', "boolean")

    def cast(self, kind: Node, value: Node) -> Code:
        return Code(self._toward(value, lambda code: f'$.cast({code.js}, "{type_name(kind)}")'), type_name(kind))

    def call(self, receiver: Node, dot: Node, name: Token, arguments: Node) -> Code:
        if not arguments.children and (shortcut := self._doc_shortcut(receiver, f"{name}()")):
            return shortcut
        owner = self.code(receiver)
        call = members.call(owner, dot.children[0], name, [self._given_to(owner, node) for node in arguments.children])
        return doc_fields.sparing_the_date(call)

    def field(self, receiver: Node, dot: Node, name: Token) -> Code:
        return self._doc_shortcut(receiver, name) or doc_fields.sparing_the_date(
            members.field(self.code(receiver), dot.children[0], name)
        )

    def index(self, receiver: Node, key: Node) -> Code:
        container = self.code(receiver)
        return Code(f"{container.js}.at$({self.code(key).js})", _item_type(container))

    def call_static(self, owner: Token, name: Token, arguments: Node) -> Code:
        return members.static(owner, name, self._each(arguments.children))

    def static_field(self, owner: Token, name: Token) -> Code:
        return members.static(owner, name, None)

    def new(self, owner: Token, arguments: Node) -> Code:
        return members.static(owner, "new", self._each(arguments.children))

    def call_function(self, name: Token, arguments: Node) -> Code:
        key = f"{name}${len(arguments.children)}"
        if key not in self.functions:
            hint = suggestion(name, (known.partition("$")[0] for known in self.functions))
            raise refusal(name, f"there is no function {name} with {members.counted(arguments.children)}{hint}")
        returns = self.functions[key]
        return Code(f"f_{key}({', '.join(self._each(arguments.children))})", "def" if returns == "void" else returns)

    def reference(self, owner: Token, name: Token) -> Code:
        if owner == "this":
            known = [f"f_{key}" for key in self.functions if key.startswith(f"{name}$")]
            if len(known) != 1:
                raise refusal(name, f"this::{name} must name exactly one function")
            return Code(known[0])
        members.check_reference(owner, name)
        if owner.type == "TYPE_NAME":
            return Code(f'$.reference("{owner}", "{name}")')
        return Code(f'$.bound({self.scope.find(owner).js}, "{name}")')

    def assign(self, target: Node, operator: Node, value: Node) -> Code:
        symbol = operator.children[0]
        if symbol != "=":
            return self._update(target, symbol.update(value=symbol[:-1]), self.code(value))
        place = self._place(target, once=False)
        kind = place.value.type
        return Code(place.write(self.code(value).js if place.is_dynamic else self.typed(value, kind)), kind)

    def step_before(self, step: Node, target: Node, gives_old_value: bool = False) -> Code:
        symbol = step.children[0]
        return self._update(target, symbol.update(value=symbol[0]), Code("1", "int"), gives_old_value)

    def step_after(self, target: Node, step: Node) -> Code:
        return self.step_before(step, target, gives_old_value=True)

    def _update(self, target: Node, symbol: Token, operand: Code, gives_old_value: bool = False) -> Code:
        place, old = self._place(target, once=True), self.scope.temporary()
        kind = place.value.type
        new = operators.binary(Code(old, kind), symbol, operand)
        if new.type == kind != "def":
            written = place.write(new.js)
        else:
            written = place.write(converted(Code(f"$.castLike({old}, {new.js})"), kind, symbol))
        return Code(f"({place.setup}{old} = {place.value.js}, {written}{f', {old}' if gives_old_value else ''})", kind)

    def _place(self, target: Node, once: bool) -> _Place:
        if target.data == "name":
            variable = self.scope.find_writable(target.children[0])
            return _Place("", variable, lambda value: f"({variable.js} = {value})")
        if target.data not in ("field", "index") or _is_null_safe(target):
            raise refusal(target, "only a variable, a field or an index can be assigned to")
        container, selector = self.code(target.children[0]), target.children[-1]
        is_field = target.data == "field"
        receiver, key, setup = container.js, f'"{selector}"' if is_field else self.code(selector).js, ""
        if once:
            held = self.scope.temporary(), self.scope.temporary()
            setup = f"{held[0]} = {receiver}, {held[1]} = {key}, "
            receiver, key = held
        read, write = ("field$", "setField$") if is_field else ("at$", "setAt$")
        value = Code(f"{receiver}.{read}({key})", "def" if is_field else _item_type(container))
        return _Place(setup, value, lambda value: f"{receiver}.{write}({key}, {value})", container.type == "def")

    def _doc_shortcut(self, receiver: Node, member: str) -> Code | None:
        if member not in doc_fields.SHORTCUTS or receiver.data != "index":
            return None
        container, key = receiver.children
        if container.data != "name" or self.code(container).js != "doc":
            return None
        return doc_fields.shortcut(member, self.code(key))

    def _each(self, nodes: Iterable[Node]) -> list[str]:
        return [self.typed(node, "def") for node in nodes]

    def _given_to(self, receiver: Code, argument: Node) -> str:
        return self.code(argument).js if receiver.type == "def" else self.typed(argument, "def")

    def _toward(self, node: Node, convert: Callable[[Code], str]) -> str:
        """Where Painless knows the type that it wants, it converts each branch of `? :` and promotes neither."""
        if node.data != "conditional":
            return convert(self.code(node))
        test, then, otherwise = node.children
        return f"({self.typed(test, 'boolean')} ? {self._toward(then, convert)} : {self._toward(otherwise, convert)})"


def _item_type(container: Code) -> str:
    return container.type.removesuffix("[]") if container.type.endswith("[]") else "def"


def _is_null_safe(target: Node) -> bool:
    dot = target.children[1]
    return isinstance(dot, Node) and dot.data == "dot" and dot.children[0] == "?."
