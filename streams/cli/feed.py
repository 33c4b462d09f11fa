"""`streams feed`"""

import sys
from typing import Annotated

import typer

from streams.cli.arguments import PipelineFile


def feed(
    file: PipelineFile,
    source: Annotated[str, typer.Argument(help="The source whose topic gets the records.")],
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files or globs; - is standard input.")],
) -> None:
    """Send the records of files to a source's topic, in order of event time."""
    from streams.local.feeding import feed
    from streams.pipeline.graph import Pipeline

    fed = feed(Pipeline.load(file), source, files)
    print(f"{fed.sent:,} sent to {fed.topic}" + (f", {fed.unsent:,} not sent" if fed.unsent else ""), file=sys.stderr)
