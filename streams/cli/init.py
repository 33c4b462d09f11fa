"""`streams init`"""

import json
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from streams.events.errors import Mistake


def init(folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path()) -> None:
    """Write a starter pipeline, a few events to try it on, and the JSON Schema from which editors complete it."""
    from streams.pipeline.schema import json_schema

    pipeline, events = folder / "pipeline.yaml", folder / "requests.jsonl"
    if taken := [str(file) for file in (pipeline, events) if file.exists()]:
        raise Mistake(f"{taken[0]} exists already; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for file in (pipeline, events):
        file.write_bytes((files("streams.cli") / f"starter{file.suffix}").read_bytes())
    (folder / "pipeline.schema.json").write_text(json.dumps(json_schema()))
    print(f"Wrote {pipeline}, {events} and the schema for your editor. Try it:")
    print("  " + shlex.join(["streams", "preview", str(pipeline), "--input", f"requests={events}"]))
