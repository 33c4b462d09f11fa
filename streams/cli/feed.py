"""`streams feed`"""

import sys
from typing import Annotated

import typer

from streams.cli.arguments import PipelineFile
from streams.events.errors import Failure


def feed(
    file: PipelineFile,
    source: Annotated[str, typer.Argument(help="The source whose topic gets the records.")],
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files or globs; - is standard input.")],
) -> None:
    """Send the records of files to a source's topic, in order of event time."""
    from streams.local.feeding import feed
    from streams.pipeline.graph import Pipeline

    fed = feed(Pipeline.load(file), source, files)
    summary = f"{fed.sent:,} sent to {fed.topic}"
    if fed.unsent:
        raise Failure(f"{summary}, {fed.unsent:,} not sent; feed only those again, or the others will count twice")
    print(summary, file=sys.stderr)
