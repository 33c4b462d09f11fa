"""Turns a transform's scripts, in either language, into a sandbox that runs them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from streams.steps.scripts import painless
from streams.steps.scripts.engine import check_syntax, runtime_source
from streams.steps.scripts.sandbox import Sandbox


class Compiled(NamedTuple):
    """A script as the JavaScript function that `js/transform.js` calls."""

    lang: str
    source: str
    function: str
    params: str


def compile_script(source: str, lang: str, variables: tuple[str, ...], params: dict[str, Any]) -> Compiled:
    """Raises ValueError, with the line, for a script that cannot run."""
    state = "states" if "states" in variables else "state"
    if lang == "painless":
        function = f"function ($, params, doc, {state}) {{ {painless.translate(source, variables)}\n}}"
        check_syntax(f"({function})")
    else:
        function = f"function (_, params, doc, {state}, event) {{{{ {_javascript_body(source)}\n}}}}"
    return Compiled(lang, source, function, msgspec.json.encode(params).decode())


def sandbox_for(scripts: Sequence[Compiled], time_field: str | None = None) -> Sandbox:
    settings: dict[str, object] = {
        "time_field": time_field,
        "scripts": [
            {
                "params": script.params,
                "reads_params": "params" in script.source,
                "reads_source": "params" in script.source and "_source" in script.source,
            }
            for script in scripts
        ],
    }
    if scripts[0].lang == "painless":
        language = painless.runtime()
        settings["zones"] = painless.zones_named_in(" ".join(script.source + script.params for script in scripts))
    else:
        language = runtime_source("javascript")
    runtime = "\n".join([runtime_source("fields"), language, runtime_source("transform")])
    return Sandbox(runtime, [script.function for script in scripts], settings)


def _javascript_body(source: str) -> str:
    """A script that is one expression gives its value, as in Painless. Any other needs `return`."""
    expression = f"return ({source.rstrip().removesuffix(';')}\n);"
    try:
        check_syntax(f"(function () {{ {expression} }})")
    except ValueError:
        check_syntax(f"(function () {{ {source}\n}})")
        return source
    return expression
