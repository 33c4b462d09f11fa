"""OpenTelemetry metrics in OTLP's JSON encoding. Each data point becomes a metric event."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import msgspec
import polars as pl

from streams.events.batch import RAW, Batch
from streams.events.fields import UNREADABLE, decode_each
from streams.events.paths import Path
from streams.events.report import Report
from streams.formats.contract import Format, Messages
from streams.formats.json import with_objects
from streams.formats.limits import MAX_BLOCK_BYTES, MAX_BYTES, TOO_LARGE
from streams.formats.otlp import messages as otlp

DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")
NO_RECORDED_VALUE = 1
NANOSECONDS = 1_000_000

_encode = msgspec.json.Encoder().encode


class _Point(NamedTuple):
    alone: bytes
    """A message with only this point, so that replaying its dead letter repeats no other."""
    event: bytes
    problem: str | None = None


class OtlpJson(Format):
    def decode(self, messages: Messages, paths: Collection[Path], report: Report) -> Batch:
        unpacked, problems = decode_each(_points, messages.values.to_list())
        for row, problem in problems.items():
            unpacked[row] = [_Point(messages.values[row], b"", f"not OTLP metrics: {problem}")]
        points = [(row, point) for row, points in enumerate(unpacked) for point in points]
        batch = messages.about[[row for row, _ in points]] if points else messages.about.clear()
        batch = batch.hstack([pl.Series(RAW, [point.alone for _, point in points], pl.Binary)])
        batch = report.screen(batch, pl.Series([point.problem for _, point in points], dtype=pl.String))
        events = pl.Series([point.event for _, point in points if not point.problem], dtype=pl.Binary)
        return with_objects(batch, events, paths, report)


def _points(message: bytes) -> list[_Point]:
    if len(message) > MAX_BYTES:
        raise ValueError(TOO_LARGE)
    points, size = [], 0
    for point in _each_point(otlp.decode_request(message)):
        points.append(point)
        # Every point repeats its resource, so a message can be far larger unpacked.
        if (size := size + len(point.alone) + len(point.event)) > MAX_BLOCK_BYTES:
            raise ValueError(f"unpacked, it is larger than the limit of {MAX_BLOCK_BYTES >> 20} MiB")
    return points


def _each_point(request: otlp.Request) -> Iterator[_Point]:
    for resource in request.resource_metrics:
        tags = _tags(resource.resource.attributes)
        for scope in resource.scope_metrics:
            around = _encode(otlp.Request([otlp.ResourceMetrics(resource.resource, [otlp.ScopeMetrics(scope.scope)])]))
            opening, closing = around.removesuffix(b"}]}]}") + b',"metrics":[', b"]}]}]}"
            for metric in scope.metrics:
                kind = next((kind for kind in otlp.KINDS if getattr(metric, kind)), None)
                data = getattr(metric, kind) if kind else otlp.Data()
                for raw in data.data_points:
                    only = msgspec.structs.replace(
                        metric, **{str(kind): msgspec.structs.replace(data, data_points=[raw])}
                    )
                    alone = opening + _encode(only) + closing
                    try:
                        point = otlp.decode_point(raw)
                        event = {
                            "timestamp": point.time_unix_nano // NANOSECONDS or None,
                            "name": metric.name,
                            "namespace": scope.scope.name or None,
                            "tags": tags | _tags(point.attributes),
                            # A cumulative point holds the total so far, which must not be added to earlier ones.
                            "kind": "incremental" if data.aggregation_temporality in DELTA else "absolute",
                            "value": _value(str(kind), data, point),
                        }
                        yield _Point(alone, _encode(event | {"unit": metric.unit} if metric.unit else event))
                    except (*UNREADABLE, OverflowError) as error:
                        yield _Point(alone, b"", f"not an OTLP data point: {error}")


def _value(kind: str, data: otlp.Data, point: otlp.Point) -> dict[str, Any]:
    content: Any
    if kind in ("gauge", "sum"):
        is_counter = kind == "sum" and (data.is_monotonic or data.aggregation_temporality in DELTA)
        type = "counter" if is_counter else "gauge"
        content = point.as_int if point.as_double is None else _number(point.as_double)
    elif kind == "summary":
        quantiles = [{"quantile": each.quantile, "value": _number(each.value)} for each in point.quantile_values]
        type, content = "summary", {"quantiles": quantiles, "count": point.count, "sum": _number(point.sum)}
    else:
        counted = _explicit_buckets(point) if kind == "histogram" else _exponential_buckets(point)
        buckets = [{"upper_limit": _number(limit), "count": count} for limit, count in counted]
        type, content = "histogram", {"buckets": buckets, "count": point.count, "sum": _number(point.sum)}
    return {"type": type, "value": None if point.flags & NO_RECORDED_VALUE else content}


def _explicit_buckets(point: otlp.Point) -> list[tuple[float, int]]:
    counts = point.bucket_counts or [point.count]
    if len(counts) != len(point.explicit_bounds) + 1:
        raise ValueError("bucketCounts must be one longer than explicitBounds")
    return list(zip([*point.explicit_bounds, math.inf], counts, strict=True))


def _exponential_buckets(point: otlp.Point) -> list[tuple[float, int]]:
    def power(index: int) -> float:
        return math.pow(2, index * math.pow(2, -point.scale))

    below = [(-power(at), count) for at, count in enumerate(point.negative.bucket_counts, point.negative.offset)]
    above = [(power(at + 1), count) for at, count in enumerate(point.positive.bucket_counts, point.positive.offset)]
    return [*reversed(below), (point.zero_threshold, point.zero_count), *above]


def _number(number: float | None) -> float | str | None:
    """JSON has no word for the others, so they are spelled as Prometheus does."""
    if number is None or math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"


def _tags(attributes: list[otlp.Attribute]) -> dict[str, Any]:
    return {attribute.key: _plain(attribute.value) for attribute in attributes}


def _plain(value: otlp.AnyValue) -> Any:
    if value.string_value is not None:
        return value.string_value
    if value.array_value:
        return list(map(_plain, value.array_value.values))
    if value.kvlist_value:
        return _tags(value.kvlist_value.values)
    others = (value.bool_value, value.int_value, _number(value.double_value), value.bytes_value)
    return next((other for other in others if other is not None), None)
