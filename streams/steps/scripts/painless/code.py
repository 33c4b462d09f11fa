"""A translated expression with the type that Painless gives it, and Java's rules for those types."""

from typing import NamedTuple

from lark import Token

from streams.steps.scripts.painless.parser import Node, refusal

NUMBERS = ("char", "int", "long", "float", "double")  # each widens to those after it
ZEROS = {
    "boolean": "false",
    "char": '$.cast(0, "char")',
    "int": "0",
    "long": "0n",
    "float": "$.float(0)",
    "double": "$.double(0)",
}


class Code(NamedTuple):
    js: str
    type: str = "def"
    always_int: bool = False
    """Known of some values that Painless types as `def`, such as sizes. Their type decides how `? :` promotes."""

    @property
    def held(self) -> str:
        """The type of the value when the script runs, as far as it is known."""
        return "int" if self.always_int else self.type


def promoted(*types: str) -> str:
    """The type of arithmetic on these."""
    return max("int", *types, key=NUMBERS.index) if all(each in NUMBERS for each in types) else "def"


def converted(code: Code, wanted: str, where: Node | Token) -> str:
    """The value as it is assigned to a variable of the wanted type."""
    if wanted in (code.type, "def", "Object"):
        return code.js
    if wanted in ZEROS and code.type in (*ZEROS, "String", "null") and not _widens(code.type, wanted):
        raise refusal(where, f"cannot cast from {code.type} to {wanted}")
    return f"$.truth({code.js})" if wanted == "boolean" else f'$.convert({code.js}, "{wanted}")'


def type_name(node: Node | None) -> str:
    return "def" if node is None else str(node.children[0]) + "[]" * (len(node.children) - 1)


def _widens(given: str, wanted: str) -> bool:
    return given in NUMBERS and wanted in NUMBERS and NUMBERS.index(given) < NUMBERS.index(wanted)
