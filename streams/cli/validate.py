"""`streams validate`"""

from typing import Annotated

import typer

from streams.cli.arguments import PipelineFile
from streams.events.errors import Failure, Outage


def validate(
    file: PipelineFile,
    connect: Annotated[bool, typer.Option("--connect", help="Also try its services, and its stored state.")] = False,
) -> None:
    """Check a pipeline file, and list every mistake in it."""
    from streams.pipeline.graph import Pipeline

    pipeline = Pipeline.load(file)
    if connect:
        from streams.broker.cluster import Cluster
        from streams.broker.layout import check_layout, read_layout
        from streams.formats.avro.registry import Registry
        from streams.sinks.contract import OutsideSink

        problems, layout = [], {}
        try:
            cluster = Cluster(pipeline.settings.kafka, pipeline.name)
            layout, topics = read_layout(cluster, pipeline), cluster.topics()
            for source in pipeline.sources.values():
                if source.topic not in topics:
                    print(f"{source.name}: there is no topic {source.topic} yet; a worker will create it")
        except (Outage, Failure) as problem:
            problems.append(str(problem))
        try:
            if pipeline.settings.schema_registry:
                Registry(pipeline.settings.schema_registry).check()
        except Outage as problem:
            problems.append(str(problem))
        for node in pipeline.sinks.values():
            try:
                if isinstance(node.sink, OutsideSink):
                    node.sink.check()
            except Outage as problem:
                problems.append(f"{node.name}: {problem}")
        if problems:
            raise Failure("\n".join(problems))
        check_layout(pipeline, layout)
    sections = {"source": len(pipeline.sources), "step": len(pipeline.file.steps), "sink": len(pipeline.sinks)}
    counts = (f"{count} {kind}{'' if count == 1 else 's'}" for kind, count in sections.items())
    print(f"{file} is valid: {', '.join(counts)}")
