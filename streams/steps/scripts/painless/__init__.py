"""Painless, translated to JavaScript for the sandbox."""

from streams.steps.scripts.painless.library import runtime
from streams.steps.scripts.painless.statements import translate
from streams.steps.scripts.painless.zones import zones_named_in

__all__ = ["runtime", "translate", "zones_named_in"]
