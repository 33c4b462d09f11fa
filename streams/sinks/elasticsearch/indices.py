"""Creates a missing index with a mapping that later documents fit. What the user has set up is left alone."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from threading import Lock
from typing import Any
from urllib.parse import quote

from streams.events.paths import Path
from streams.sinks.connection import Connection
from streams.steps.contract import NUMBER_OR_DATE, NUMBER_OR_KEYWORD, Context

RECHECK_SECONDS = 1  # an index that somebody deletes must not come back with Elasticsearch's guessed mapping
SETTINGS = {
    "index.mapping.total_fields.limit": 10_000,  # an aircraft has thousands of parameters
    "index.gc_deletes": "10m",  # for so long, a frozen worker's late write cannot revive a deleted document
}
TIME_FIELDS = ("timestamp", "@timestamp")
ALREADY_SEEN_TO = (b"resource_already_exists_exception", b"creates data streams only")
# An index exists before its shards can be used, so a worker's other writers wait for the one that creates it.
_preparing: defaultdict[str, Lock] = defaultdict(Lock)


def mapping_for(context: Context, rewritten: Collection[Path]) -> dict[str, Any]:
    """Every number is a double, and only time fields are dates, so no first value narrows a field for later ones."""
    upstream = context.upstream
    # A sample that is mostly a number, and sometimes "N/A", must not cost the document its other samples.
    lenient = {"ignore_malformed": True} if upstream and upstream.revisions == "update" else {}
    date = {"type": "date", "format": "strict_date_optional_time", "ignore_malformed": True}
    times = {*TIME_FIELDS, *([_dotted(context.time_field)] if context.time_field else [])}
    rules: list[dict[str, Any]] = [
        {"match_mapping_type": kind, "mapping": {"type": "double"} | lenient} for kind in ("long", "double")
    ]
    rules += [{"match_mapping_type": "string", "path_match": name, "mapping": date} for name in sorted(times)]
    given = upstream.mapping() if upstream else {}
    known = {
        path: kind for path, kind in given.items() if not any(path.within(at) or at.within(path) for at in rewritten)
    }
    if_text = {NUMBER_OR_DATE: {"type": "date"}, NUMBER_OR_KEYWORD: {"type": "keyword"}}
    rules += [
        {"match_mapping_type": "string", "path_match": _dotted(path), "mapping": if_text[kind]}
        for path, kind in known.items()
        if kind in if_text
    ]
    return {
        "date_detection": False,
        "dynamic_templates": [{f"streams_{at}": rule} for at, rule in enumerate(rules)],
        "properties": {_dotted(path): {"type": kind} for path, kind in known.items() if kind not in if_text},
    }


class Indices:
    def __init__(self, connection: Connection, mapping: dict[str, Any]) -> None:
        self._connection, self._mapping = connection, mapping
        self._seen: set[str] = set()
        self._seen_since = 0.0

    def prepare(self, names: Iterable[str]) -> None:
        if time.monotonic() - self._seen_since > RECHECK_SECONDS:
            self._seen, self._seen_since = set(), time.monotonic()
        for name in set(names) - self._seen:
            with _preparing[self._connection.url]:
                if not self.exists(name):
                    self._create(name)
            self._seen.add(name)

    def exists(self, name: str) -> bool:
        reply = self._connection.request("GET", f"/{quote(name, safe='*')}/_settings/index.uuid", accept=(404,))
        self._connection.read(reply, dict[str, Any])
        if reply.status == 404 and b"index_not_found_exception" not in reply.body:
            raise self._connection.refusal(reply)
        return reply.status != 404

    def _create(self, name: str) -> None:
        templates = self._templates(name)
        body: dict[str, Any] = {} if templates else {"settings": SETTINGS}
        if not any(template.get("mappings") for template in templates):
            body["mappings"] = self._mapping
        reply = self._connection.request("PUT", f"/{quote(name)}", body, accept=(400,))
        if reply.status == 400 and b"[flattened]" in reply.body:  # OpenSearch has another name for it
            fields = self._mapping["properties"]
            renamed = {name: {"type": "flat_object"} for name in fields if fields[name]["type"] == "flattened"}
            body["mappings"] = self._mapping | {"properties": fields | renamed}
            reply = self._connection.request("PUT", f"/{quote(name)}", body, accept=(400,))
        if reply.status == 400 and not any(sign in reply.body for sign in ALREADY_SEEN_TO):
            raise self._connection.refusal(reply)

    def _templates(self, name: str) -> list[dict[str, Any]]:
        """Those that cover the name, as far as this login may see them."""
        if composed := self._visible("POST", f"/_index_template/_simulate_index/{quote(name)}").get("template"):
            return [composed]
        legacy = self._visible("GET", "/_template").values()
        return [template for template in legacy if any(fnmatchcase(name, each) for each in template["index_patterns"])]

    def _visible(self, method: str, path: str) -> dict[str, Any]:
        reply = self._connection.request(method, path, accept=(403,))
        return {} if reply.status == 403 else self._connection.read(reply, dict[str, Any])


def _dotted(path: Path) -> str:
    return ".".join(part for part in path.parts if isinstance(part, str))
