"""`streams run`"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from streams.cli.arguments import Inputs, PipelineFile, files_of, sum_up
from streams.cli.logs import start_logging
from streams.events.errors import Mistake


def run(
    file: PipelineFile,
    inputs: Inputs = None,
    once: Annotated[bool, typer.Option("--once", help="Run on throwaway state up to the topics' present end.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Run and supervise this many worker processes.")] = 1,
    data_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where workers cache their state.")] = Path(".streams"),
) -> None:
    """Run a worker; start more to scale. With --input or --once, run once from empty state into the real sinks."""
    from streams.pipeline.graph import Pipeline

    pipeline = Pipeline.load(file)
    if inputs or once:
        from streams.local.once import letters_file, run_once

        if workers > 1:
            raise Mistake("--workers cannot be combined with --input or --once")
        tally = run_once(pipeline, files_of(pipeline, inputs) if inputs else None)
        sum_up(pipeline, tally, letters_file(pipeline) if inputs else f"the topic {pipeline.dead_letters}")
    elif workers == 1:
        _work(file, data_dir, 0)
    else:
        from streams.worker.supervisor import supervise

        raise typer.Exit(supervise(workers, partial(_work, file, data_dir)))


def _work(file: Path, data_dir: Path, number: int) -> None:
    from streams.pipeline.graph import Pipeline
    from streams.worker.process import serve

    start_logging()
    serve(Pipeline.load(file), data_dir)
