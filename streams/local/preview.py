"""A run that touches no sink, and shows what each step puts out."""

import tempfile
from collections.abc import Callable
from pathlib import Path as File

import polars as pl

from streams.events.batch import DOCUMENT, ID, Batch
from streams.events.ids import documents_with_id
from streams.flow.router import Records
from streams.flow.tally import Tally
from streams.local.documents import final_documents
from streams.local.inputs import Files, Stretch
from streams.local.runner import Runner
from streams.pipeline.graph import Pipeline

DEAD_LETTERS = "dead_letters"


def preview(pipeline: Pipeline, inputs: Files | Stretch, show: Callable[[str, pl.Series], None]) -> Tally:
    """`show` gets an output's name, and lines of JSON. Documents that are revised come last, in their final state."""
    revised = {name: node.step.revisions for name, node in pipeline.steps.items() if node.step.revisions}
    drafts: dict[str, list[File]] = {}

    def watch(stream: str, batch: Batch) -> None:
        if stream in revised:
            draft = File(folder, f"{stream}.{len(drafts.setdefault(stream, []))}")
            batch.select(ID, DOCUMENT).write_ipc(draft, compression="lz4")
            drafts[stream].append(draft)
        else:
            show(stream, documents_with_id(batch))

    def publish(records: Records) -> None:
        show(DEAD_LETTERS, pl.Series(records.values, dtype=pl.Binary).cast(pl.String))

    steps_only = pipeline.with_partitions(1).without_sinks()
    with (
        tempfile.TemporaryDirectory(prefix="streams-") as folder,
        Runner(steps_only, inputs.partitions, publish, outside_sinks=False, watch=watch) as runner,
    ):
        inputs.feed(runner)
        runner.finish()
        for name, files in drafts.items():
            for batch in final_documents(pl.scan_ipc(files), revised[name]):
                show(name, documents_with_id(batch))
    return runner.host.tally
