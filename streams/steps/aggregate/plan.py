"""What a step's routing and its shards share, worked out once from the settings."""

from dataclasses import dataclass

from streams.steps.aggregate.documents import Documents
from streams.steps.aggregate.formula import Formula
from streams.steps.aggregate.late import LateEvents


@dataclass(frozen=True)
class Plan:
    formula: Formula
    documents: Documents
    late: LateEvents
    grace: int
