import io
import json

import fastavro
import pytest

from streams.events.errors import Failure
from streams.formats.files import container
from streams.formats.files.reading import Wanted, records_of
from streams.formats.settings import FormatSettings
from tests.formats.decoding import decode, record


def events_in(content):
    chunks = records_of(io.BytesIO(content), "in.avro", FormatSettings(), Wanted((), None, None))
    return [event for chunk in chunks if len(chunk.values) for event in decode(chunk.format, chunk.values)[0][0]]


def written(events, codec, **options):
    file = io.BytesIO()
    fastavro.writer(file, record(a="string"), events, codec, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["weather", "weather-deflate", "weather-snappy", "weather-zstd"])
def test_apaches_files_give_apaches_json(data, name):
    expected = list(map(json.loads, (data / "avro/weather.json").read_text().splitlines()))
    assert events_in((data / f"avro/{name}.avro").read_bytes()) == expected


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz"])
def test_many_blocks_are_read_in_order(codec, monkeypatch):
    monkeypatch.setattr(container, "BATCH_RECORDS", 100)
    events = [{"a": str(at)} for at in range(300)]
    assert events_in(written(events, codec, sync_interval=150)) == events


def test_a_file_that_is_cut_off_anywhere_is_refused_or_ends_with_a_block():
    content = written([{"a": "x"}], "deflate")
    for size in range(4, len(content)):
        if size == content.index(content[-16:]) + 16:
            assert events_in(content[:size]) == []
        else:
            with pytest.raises(Failure, match="Avro container"):
                events_in(content[:size])


def test_a_block_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(container, "MAX_BLOCK_BYTES", 2**20)
    with pytest.raises(Failure, match="limit of 1 MiB"):
        events_in(written([{"a": "x" * 2**21}], "deflate"))
