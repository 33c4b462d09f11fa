"""Operators on translated operands. Where both are known to be ints, JavaScript's own operator does."""

from lark import Token

from streams.steps.scripts.painless.code import NUMBERS, ZEROS, Code, converted, promoted
from streams.steps.scripts.painless.parser import Node, refusal

_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"}
_BITWISE = {"&": "and", "|": "or", "^": "xor"}
_SHIFTS = {"<<": "shiftLeft", ">>": "shiftRight", ">>>": "shiftUnsigned"}
_COMPARISONS = {"<": "less", "<=": "atMost", ">": "greater", ">=": "atLeast"}


def binary(left: Code, symbol: Token, right: Code) -> Code:
    if symbol == "+" and "String" in (left.type, right.type):
        return Code(f"({_text(left)} + {_text(right)})", "String")
    if symbol in _BITWISE and left.type == right.type == "boolean":
        kind = "boolean"
    elif symbol in _SHIFTS:
        kind = promoted(left.type) if right.type in NUMBERS else "def"
    else:
        kind = promoted(left.type, right.type)
    if left.held == right.held == "int" and symbol in ("+", "-"):
        return Code(f"({left.js} {symbol} {right.js} | 0)", kind, always_int=True)
    return Code(f"$.{(_ARITHMETIC | _BITWISE | _SHIFTS)[symbol]}({left.js}, {right.js})", kind)


def compare(left: Code, symbol: Token, right: Code) -> Code:
    if left.held == right.held and left.held in ("int", "long"):
        return Code(f"({left.js} {symbol} {right.js})", "boolean")
    return Code(f"$.{_COMPARISONS[symbol]}({left.js}, {right.js})", "boolean")


def equal(left: Code, symbol: Token, right: Code) -> Code:
    types = {left.type, right.type}
    if types == {"char", "String"}:
        raise refusal(symbol, "cannot compare a char with a String; cast the String with (char)")
    if "null" in types or types <= {"int", "long"} or left.held == right.held == "int":
        test = f"({left.js} == {right.js})"
    elif "String" in types:
        test = f"({left.js} === {right.js})"
    else:
        by_identity = len(symbol) == 3 and not types <= ZEROS.keys()
        test = f"$.{'identical' if by_identity else 'equal'}({left.js}, {right.js})"
    return Code(f"(!{test})" if symbol.startswith("!") else test, "boolean")


def unary(symbol: Token, operand: Code) -> Code:
    if symbol == "!":
        return Code(f"(!{converted(operand, 'boolean', symbol)})", "boolean")
    call = f"$.xor({operand.js}, -1)" if symbol == "~" else f"$.multiply({operand.js}, {symbol}1)"
    return Code(call, promoted(operand.type))


def choice(condition: str, first: Code, second: Code, where: Node) -> Code:
    kind = first.type if first.type == second.type else promoted(first.type, second.type)
    return Code(f"({condition} ? {converted(first, kind, where)} : {converted(second, kind, where)})", kind)


def _text(code: Code) -> str:
    return f"$.text({code.js})"
