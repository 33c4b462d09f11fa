"""Calls and fields of the Java library, checked against what the runtime has."""

from collections.abc import Sized

from lark import Token

from streams.steps.scripts.painless.code import Code
from streams.steps.scripts.painless.library import library
from streams.steps.scripts.painless.parser import refusal
from streams.steps.scripts.painless.scope import suggestion


def call(receiver: Code, dot: Token, name: Token, arguments: list[str]) -> Code:
    key = f"{name}${len(arguments)}"
    kind = library().result_type(receiver.type, key)
    if kind is None:
        hint = suggestion(name, library().method_names())
        raise refusal(name, f"the method {name} with {counted(arguments)} is not supported{hint}")
    called = _selected(receiver, dot, f"{key}({', '.join(arguments)})", kind)
    return called._replace(always_int=key == "size$0" and dot == ".")


def field(receiver: Code, dot: Token, name: Token) -> Code:
    """A map's entry, or the shortcut for a getter: `.millis` is `getMillis()`."""
    if receiver.type.endswith("[]") and name == "length":
        return _selected(receiver, dot, "size$0()", "int")
    for prefix in ("get", "is"):
        getter = f"{prefix}{name[0].upper()}{name[1:]}$0"
        if kind := library().result_type(receiver.type, getter):
            may_be_map = receiver.type == "def" or receiver.type.endswith("Map")
            return _selected(receiver, dot, f'field$("{name}", "{getter}")', "def" if may_be_map else kind)
    return _selected(receiver, dot, f'field$("{name}")', "def")


def static(owner: Token, name: str, arguments: list[str] | None) -> Code:
    """A static method, a constructor (`new`), or with no arguments a constant."""
    members = library().statics.get(owner, {})
    key = name if arguments is None else f"{name}${len(arguments)}"
    if key not in members:
        what = f"new {owner}" if name == "new" else f"{owner}.{name}"
        hint = suggestion(name, (member.partition("$")[0] for member in members))
        raise refusal(
            owner, f"{what}{'' if arguments is None else f' with {counted(arguments)}'} is not supported{hint}"
        )
    called = "" if arguments is None else f"({', '.join(arguments)})"
    return Code(f'$.statics["{owner}"].{key}{called}', members[key])


def check_reference(owner: Token, name: Token) -> None:
    statics = {key.partition("$")[0] for key in library().statics.get(owner, {})}
    if name not in statics | library().method_names():
        raise refusal(name, f"{owner}::{name} is not supported")


def _selected(receiver: Code, dot: Token, member: str, kind: str) -> Code:
    if dot == "?.":
        return Code(f"({receiver.js}?.{member} ?? null)")
    return Code(f"{receiver.js}.{member}", "def" if kind == "void" else kind)


def counted(arguments: Sized) -> str:
    return "1 argument" if len(arguments) == 1 else f"{len(arguments)} arguments"
