"""To whom a letter's event may be sent again, and from what it can be made, so that nothing counts it twice."""

from streams.dlq.letters import Letter, Refusal
from streams.dlq.origins import Original
from streams.events.paths import Path
from streams.events.shaping import Shaping
from streams.pipeline.graph import Pipeline
from streams.pipeline.nodes import SinkNode, SourceNode, StepNode
from streams.steps.aggregate.columns import LATE
from streams.steps.aggregate.step import Aggregate

Reader = StepNode | SinkNode


def readers_of(pipeline: Pipeline, name: str) -> list[Reader]:
    """No reader has seen what a source rejected. What a step or sink rejected, all the others have seen."""
    if name in pipeline.sources:
        if not (readers := pipeline.readers(name)):
            raise Refusal("nothing reads this source")
        return readers
    if not (node := pipeline.steps.get(name) or pipeline.sinks.get(name)):
        raise Refusal("the pipeline no longer has this step or sink")
    if isinstance(node, SinkNode) and node.kind == "alertmanager":
        raise Refusal("an old alert could reopen an incident that has since resolved")
    return [pipeline.steps[node.inputs[0]] if node.inputs[0].endswith(".stage") else node]


def source_of(pipeline: Pipeline, letter: Letter) -> SourceNode | None:
    """The source whose message gives the event, or None if a step has made the event or passed it on."""
    body = letter.body
    readers = readers_of(pipeline, body.step)
    if _may_have_counted(readers[0], letter):
        raise Refusal("its script failed in one sliding window, and it may have counted in the others")
    if "step" in body.origin:
        return None
    if "topic" not in body.origin:
        raise Refusal("it names no event that could be sent again")
    if not (source := next((node for node in pipeline.sources.values() if node.topic == body.origin["topic"]), None)):
        raise Refusal(f"no source reads {body.origin['topic']} any more")
    if body.element is not None and not source.source.settings.explode:
        raise Refusal(f"it is about one element of a list, which {source.name} no longer explodes")
    if body.step == source.name:
        return source
    if body.step in pipeline.sources:
        raise Refusal(f"{body.origin['topic']} is now read by another source")
    inputs = readers[0].inputs
    # Only an event that comes straight from a source still has its message.
    by_a_step = any(_passes_on(pipeline, stream, source) for stream in inputs) and letter.message is None
    return source if source.name in inputs and not by_a_step else None


def message_of(pipeline: Pipeline, source: SourceNode, letter: Letter, fetched: Original | None) -> Original | None:
    """The letter's own copy comes first: of a message with several metrics, it has only the one that failed."""
    if fetched:
        return fetched._replace(value=letter.message or fetched.value)
    if letter.message is None or source.source.reads_origin(pipeline.source_paths(source.name)):
        return None
    dated_by_kafka = letter.body.time is not None and not source.source.settings.time
    return Original(letter.message, (letter.body.time or 0) if dated_by_kafka else letter.written, None)


def check_document(pipeline: Pipeline, letter: Letter, lack: str) -> None:
    """Refuses unless the letter's own copy of the event can be sent. `lack` tells why there is no better one."""
    body = letter.body
    if body.step in pipeline.sources or not body.shaped or body.time is None:
        raise Refusal(f"{lack}, and the letter does not hold the whole event")
    (reader,) = readers_of(pipeline, body.step)
    maker = body.origin.get("step")
    if maker in pipeline.steps and pipeline.steps[maker].step.revisions == "replace":
        raise Refusal("an old revision could replace a newer one; the entity's next event sends its whole document")
    if maker and letter.rewound:
        raise Refusal("the sources have been rewound since, so this result may have been made again")
    if not _is_repeatable(reader.shaping):
        raise Refusal(f"{lack}; the letter's copy may be shaped already, and shaping it again would change it")


def _may_have_counted(reader: Reader, letter: Letter) -> bool:
    if not (isinstance(reader, StepNode) and isinstance(reader.step, Aggregate) and reader.step.counts_partly):
        return False
    return reader.name == letter.body.step and letter.body.key is not None and not letter.body.reason.startswith(LATE)


def _passes_on(pipeline: Pipeline, stream: str, source: SourceNode) -> bool:
    step = pipeline.steps.get(stream.partition(".")[0])
    return step is not None and any(name == source.name or _passes_on(pipeline, name, source) for name in step.inputs)


def _is_repeatable(shaping: Shaping) -> bool:
    """Whether it reads only fields that it leaves as they were."""

    def survives(path: Path) -> bool:
        touched = any(path.within(other) or other.within(path) for other in (*shaping.set, *shaping.drop))
        return not touched and (not shaping.keep or any(map(path.within, shaping.keep)))

    read = [path for expression in shaping.set.values() for path in expression.paths]
    return all(map(survives, [*read, *(shaping.where.paths if shaping.where else ())]))
