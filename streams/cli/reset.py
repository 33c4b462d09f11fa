"""`streams reset`"""

from typing import Annotated

import typer

from streams.cli.arguments import PipelineFile, time_of


def reset(
    file: PipelineFile,
    step: Annotated[str | None, typer.Argument(help="One step or sink; by default, every step.")] = None,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Also rewind the sources to this Kafka time.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Drop stored state, with the workers stopped. The sources keep their offsets unless --from is given."""
    from streams.broker.cluster import Cluster
    from streams.broker.resetting import Reset
    from streams.pipeline.graph import Pipeline

    pipeline = Pipeline.load(file)
    plan = Reset.plan(Cluster(pipeline.settings.kafka, pipeline.name), pipeline, step, time_of(since))
    plan.check_stopped()
    names = sorted({entry.name.partition(".")[0] for entry in plan.dropped.values()})
    effects = [f"drops the state and queued rows of {', '.join(names)}"] if names else []
    effects += [f"reads the sources again from {since}, so that outputs since then come again"] if since else []
    if not effects:
        print("nothing is stored, so there is nothing to reset")
        return
    print(f"This {', and '.join(effects)}.")
    if not yes:
        typer.confirm("Go on?", abort=True)
    plan.apply()
    print("done")
