"""The variables that a piece of a script can see."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

from lark import Token

from streams.steps.scripts.painless.code import Code
from streams.steps.scripts.painless.parser import refusal


def suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, sorted(set(known) - {name}), n=1, cutoff=0.75)
    return f"; did you mean {close[0]}?" if close else ""


@dataclass
class Scope:
    """The variables of a script, function or lambda, innermost block last."""

    returns: str
    outer: dict[str, Code] = field(default_factory=dict)
    blocks: list[dict[str, Code]] = field(default_factory=lambda: [{}])
    temporaries: list[str] = field(default_factory=list)
    loops: int = 0

    def visible(self) -> dict[str, Code]:
        return self.outer | {name: code for block in self.blocks for name, code in block.items()}

    def declare(self, name: Token, type_name: str) -> str:
        if any(name in block for block in self.blocks):
            raise refusal(name, f"the variable {name} is already defined")
        if type_name == "void":
            raise refusal(name, f"the variable {name} cannot be void")
        # The prefix keeps a script's names apart from JavaScript's.
        self.blocks[-1][name] = Code(f"v_{name}", type_name)
        return f"v_{name}"

    def find(self, name: Token) -> Code:
        visible = self.visible()
        if name in visible:
            return visible[name]
        if name[0].isupper():
            raise refusal(name, f"{name} is neither a variable nor a supported class")
        raise refusal(name, f"the variable {name} is not defined{suggestion(name, visible)}")

    def find_writable(self, name: Token) -> Code:
        code = self.find(name)
        if not any(name in block for block in self.blocks):
            raise refusal(name, f"the variable {name} is read-only here")
        return code

    def temporary(self) -> str:
        self.temporaries.append(f"t{len(self.temporaries)}")
        return self.temporaries[-1]
