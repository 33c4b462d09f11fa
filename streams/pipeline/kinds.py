"""The types of steps and sinks. Each is imported on first use, so a pipeline pays only for what it names."""

from pkgutil import resolve_name

from streams.events.settings import Settings

KINDS = {
    "steps": {
        "aggregate": "streams.steps.aggregate:AggregateSettings",
        "transform": "streams.steps.transform:TransformSettings",
        "merge": "streams.steps.merge:MergeSettings",
        "dedupe": "streams.steps.dedupe:DedupeSettings",
    },
    "sinks": {
        "kafka": "streams.sinks.kafka:KafkaSettings",
        "elasticsearch": "streams.sinks.elasticsearch:ElasticsearchSettings",
        "scacsv": "streams.sinks.scacsv:ScacsvSettings",
        "alertmanager": "streams.sinks.alertmanager:AlertmanagerSettings",
    },
}


def model_of(section: str, kind: str) -> type[Settings]:
    model: type[Settings] = resolve_name(KINDS[section][kind])
    return model
