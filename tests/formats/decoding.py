import io
import json
import time

import avro.io
import avro.schema
import polars as pl

from streams.events.batch import OFFSET, ORIGIN
from streams.events.errors import Outage
from streams.events.paths import Path
from streams.events.report import Report
from streams.formats.contract import Messages


def decode(format, messages, paths=(".",)):
    """The values at the paths, a list for each path; and the report."""
    about = pl.DataFrame({OFFSET: range(len(messages))}).with_columns(pl.lit('{"topic":"in"}').alias(ORIGIN))
    report, paths = Report("in"), list(map(Path.parse, paths))
    batch = format.decode(Messages(pl.Series(messages, dtype=pl.Binary), about), paths, report)
    return [[json.loads(text or "null") for text in batch[path.name]] for path in paths], report


def decode_patiently(*arguments):
    for _ in range(6000):
        try:
            return decode(*arguments)
        except Outage:
            time.sleep(0.01)
    return decode(*arguments)


def reasons(report):
    return {letter.origin["offset"]: letter.reason for letter in report.letters}


def record(name="Event", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": type} for key, type in fields.items()]}


def apache_writes(schema, value):
    written = io.BytesIO()
    avro.io.DatumWriter(avro.schema.parse(json.dumps(schema))).write(value, avro.io.BinaryEncoder(written))
    return written.getvalue()


def apache_reads(schema, message, reader=None):
    schemas = [avro.schema.parse(json.dumps(each)) for each in (schema, reader or schema)]
    return avro.io.DatumReader(*schemas).read(avro.io.BinaryDecoder(io.BytesIO(message)))
