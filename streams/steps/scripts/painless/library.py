"""The Java library that the runtime implements, read from the runtime's own declarations."""

from functools import cache

import msgspec

from streams.steps.scripts.engine import evaluate_trusted, runtime_source

_FILES = """library arithmetic objects numbers strings regex collections lists maps streams collectors
zones durations times time_methods formatter doc"""
_ALIASES = {"ArrayList": "List", "LinkedList": "List", "HashMap": "Map", "TreeMap": "Map", "LinkedHashMap": "Map"}


class Library(msgspec.Struct):
    """Members are keyed as in JavaScript, `name$2` for a method of two arguments, and give their result's type."""

    types: set[str]
    methods: dict[str, dict[str, str]]
    statics: dict[str, dict[str, str]]

    def result_type(self, receiver: str, key: str) -> str | None:
        """The type that Painless would see, or None if no class has the method."""
        results = {members[key] for members in self.methods.values() if key in members}
        if not results:
            return None
        if receiver == "def":
            # Knowing of a boolean spares a check. Knowing of a number would change how `?:` promotes it.
            return "boolean" if results == {"boolean"} else "def"
        declared = self.methods.get(_ALIASES.get(receiver, receiver), {}).get(key)
        return declared or (results.pop() if len(results) == 1 else "def")

    def method_names(self) -> set[str]:
        return {key.partition("$")[0] for members in self.methods.values() for key in members}


@cache
def runtime() -> str:
    return runtime_source(*_FILES.split(), package=__package__)


@cache
def library() -> Library:
    types = '[...Object.keys(typeTests), ...Object.keys(signatures.statics), "void"]'
    described = evaluate_trusted(f"{runtime()}\nstringify({{...signatures, types: {types}}})")
    found = msgspec.json.decode(described, type=Library)
    found.types -= {"doc", "array"}  # named only in messages
    return found
