"""The documents that the ADS-B recording should give, worked out in plain Python."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples/adsb.yaml"


def messages(data):
    return gzip.decompress((data / "adsb/tutorial.jsonl.gz").read_bytes()).splitlines()


def expected_documents(lines):
    documents = {}
    for message in map(json.loads, lines):
        aircraft = message.pop("icao24")
        second = datetime.fromtimestamp(int(message.pop("timestamp")), UTC).strftime("%Y-%m-%dT%H:%M:%S")
        document = documents.setdefault(f"{aircraft}_{second}", {"fwot": aircraft, "computed_date": second})
        for name, value in message.items():
            is_number = isinstance(value, str) and value.isdigit() and value[0] != "0" and len(value) <= 18
            if value is not None:
                document[name] = int(value) if is_number else value
    return documents
