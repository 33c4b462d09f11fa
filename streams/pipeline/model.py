"""The settings at the top of a pipeline file."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from streams.events.settings import Duration, Settings, duration
from streams.formats.settings import RegistrySettings
from streams.pipeline.kafka import BrokerSettings


def check_name(name: str) -> str:
    """Names become parts of topic names, where a dot separates them."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}", name):
        raise ValueError(f"{name!r} cannot be a name; use up to 100 letters, digits, - and _")
    return name


class PipelineSettings(Settings):
    name: Annotated[str, AfterValidator(check_name)]
    """The consumer group, and the prefix of the pipeline's own topics. Workers with one name share the work."""
    kafka: BrokerSettings = BrokerSettings()
    """The Kafka cluster."""
    schema_registry: RegistrySettings | None = None
    """The schema registry, for Avro."""
    partitions: int = Field(4, ge=1, le=1024)
    """How many partitions each step and sink has, and so how many workers can share it. Changing it needs a reset."""
    commit_interval: Duration = duration("50ms")
    """How long a trickle of events is gathered before it is worked on. More saves CPU and adds latency."""
