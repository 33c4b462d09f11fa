"""Judges a pipeline as an editor does, by the JSON Schema."""

import json
from functools import cache

import jsonschema
from ruamel.yaml import YAML

from streams.pipeline.schema import json_schema


@cache
def _validator():
    return jsonschema.Draft202012Validator(json_schema())


def plain(text):
    """YAML as an editor reads it: dates stay text."""
    return json.loads(json.dumps(YAML(typ="safe").load(text), default=str))


def underlined(text):
    """What the editor would say about the text, or None."""
    error = jsonschema.exceptions.best_match(_validator().iter_errors(plain(text)))
    return error and f"{error.json_path}: {error.message}"
