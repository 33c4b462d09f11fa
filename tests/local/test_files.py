import base64
import csv
import gzip
import io
import json
import random
import sys

import pytest

from streams.events.batch import DOCUMENT, OFFSET, TIME
from streams.events.errors import Failure, Mistake
from streams.events.paths import EVENT, Path
from streams.events.report import Report
from streams.formats.files import json as json_files
from streams.formats.files import reading, text
from streams.formats.limits import MAX_BYTES, MAX_COLUMNS
from streams.local.files import file_events
from streams.pipeline.source import Source, SourceSettings

CLEAN = 'time,host,load\n2024-01-01 00:00:01,a,1.5\n2024-01-01 00:00:02,"é ""b""",1234.25\n'
EVENTS = [
    {"time": "2024-01-01 00:00:01", "host": "a", "load": "1.5"},
    {"time": "2024-01-01 00:00:02", "host": 'é "b"', "load": "1234.25"},
]
JSON_LINES = "".join(json.dumps(event) + "\n" for event in EVENTS)


def rows_of(patterns, fields=("host", "load"), **settings):
    source = Source("in", SourceSettings(**{"time": ".time"} | settings), None)
    report = Report("in")
    batches = file_events(source, list(map(str, patterns)), [EVENT, *map(Path.parse, fields)], report)
    return [row for batch in batches for row in batch.iter_rows(named=True)], report.letters


@pytest.fixture
def read(tmp_path):
    def read(content, name="in.txt", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rows, read.letters = rows_of([tmp_path / name], **settings)
        read.lines = [row[OFFSET] for row in rows]
        return [json.loads(row[DOCUMENT]) for row in rows]

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (text, json_files):
        monkeypatch.setattr(module, "BLOCK_CHARACTERS", 97)
    monkeypatch.setattr(reading, "BLOCK_CHARACTERS", 500)


ORDINARY = {
    "csv": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "english thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "header in capitals": CLEAN.replace("time,host,load", "TIME,Host,Load"),
    "padded": CLEAN.replace(",", ", "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "titles": "Load, by host\nExported today,,\n\n" + CLEAN,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "header repeated": CLEAN.replace("1.5\n", "1.5\ntime,host,load\n"),
    "json lines": JSON_LINES,
    "json lines from windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "json array": json.dumps(EVENTS),
    "indented array": json.dumps(EVENTS, indent=2),
    "indented objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", ORDINARY)
def test_an_ordinary_file_gives_the_clean_files_events(read, form):
    assert (read(ORDINARY[form]), read.letters) == (EVENTS, [])


def test_another_encoding_is_asked_for_by_name_and_then_read(read):
    assert read(CLEAN.encode("cp1252")) == EVENTS[:1]
    assert "encoding" in read.letters[0].reason
    with pytest.raises(Failure, match="encoding: utf-16"):
        read(CLEAN.encode("utf-16"))
    for encoding in ("cp1252", "utf-16"):
        assert read(CLEAN.encode(encoding), encoding=encoding) == EVENTS


def test_text_that_resembles_a_number_is_left_alone(read):
    [event] = read("time;load;host;list\n2024-01-01;1,5;192.168.100.200;1,2,3\n")
    assert (event["load"], event["host"], event["list"]) == ("1.5", "192.168.100.200", "1,2,3")


def test_a_comma_that_reads_both_ways_is_settled_by_an_option(read):
    content = "time\tload\n2024-01-01\t1,234\n"
    loads = [read(content, **option)[0]["load"] for option in ({}, {"decimal": ","}, {"decimal": "."})]
    assert loads == ["1,234", "1.234", "1234"]


def test_a_point_that_reads_both_ways_is_refused_until_an_option_settles_it(read):
    content = "time;load\n2024-01-01;12\n2024-01-02;1.234\n"
    with pytest.raises(Failure, match=r"1\.234 in the column 'load'.*decimal"):
        read(content)
    assert [read(content, decimal=mark)[1]["load"] for mark in ".,"] == ["1.234", "1234"]


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(read):
    with pytest.raises(Failure, match="time_format: epoch"):
        read("time,load\n45365.4167,1\n")
    assert len(read("time,load\n45365.4167,1\n", time_format="epoch")) == 1


def test_a_bad_row_is_a_dead_letter_with_its_line_and_its_neighbours_are_read(read):
    rows = ["time,host,load", '1,"two\nlines",1', "2,short", '3,5" disk,', '4,"open,1', "5,a,1,extra", "6,b,1"]
    events = read("\n".join(rows))
    assert [event["host"] for event in events] == ["two\nlines", '5" disk', "b"]
    assert "load" not in events[1]
    assert read.lines == [2, 5, 8]
    assert [(letter.origin["line"], letter.original) for letter in read.letters] == [
        (4, rows[2]),
        (6, rows[4]),
        (7, rows[5]),
    ]


def test_cells_are_those_that_pythons_csv_wrote_wherever_blocks_end(read, small_blocks):
    chance = random.Random(1)
    rows = [[str(at), *("x" + "".join(chance.choices('a ,"\n\\é', k=5)) for _ in "ab")] for at in range(150)]
    written = io.StringIO()
    csv.writer(written).writerows([["time", "host", "load"], *rows])
    assert [list(event.values()) for event in read(written.getvalue())] == rows


def test_a_json_array_is_read_wherever_blocks_end(read, small_blocks):
    events = [{"time": at, "host": '],{"é😀' * (at % 30), "load": [True, None, -1.5e-7]} for at in range(150)]
    assert read(json.dumps(events, indent=1)) == events
    assert read.lines[:2] == [2, 11]


def test_a_broken_json_array_names_the_line(read):
    with pytest.raises(Failure, match="line 3: not JSON"):
        read('[\n{"time": 1},\n{"time": oops}\n]')


def test_a_json_array_that_is_cut_off_between_events_is_refused(read):
    with pytest.raises(Failure, match="ends before its array"):
        read('[\n{"time": 1},\n')


def test_a_table_may_be_as_wide_as_the_limit(tmp_path):
    def table(width):
        header = ",".join(["time", *map(str, range(width - 1))])
        (tmp_path / "wide.csv").write_text(f"{header}\n{','.join('1' * width)}\n")
        source = Source("in", SourceSettings(time=".time"), None)
        return list(file_events(source, [str(tmp_path / "wide.csv")], [Path.parse("7")], Report("in")))

    assert table(MAX_COLUMNS)[0][".7"].to_list() == ['"1"']
    with pytest.raises(Failure, match="limit"):
        table(MAX_COLUMNS + 1)


def test_bad_json_lines_are_dead_letters(read):
    assert read(b'{bad\n\n{"time": 1}\n\xff\n[]\n{"time": 2}', "in.jsonl") == [{"time": 1}, {"time": 2}]
    assert [letter.origin for letter in read.letters] == [{"file": "in", "line": line} for line in (1, 4, 5)]


def test_an_endless_line_is_a_dead_letter(read):
    content = b'{"time": 1}\n' + b"x" * 3 * MAX_BYTES + b'\n{"time": 2}'
    assert len(read(gzip.compress(content, 1), "in.jsonl.gz")) == 2
    assert read.lines == [1, 3]
    assert [(letter.origin["line"], "limit" in letter.reason) for letter in read.letters] == [(2, True)]


def test_a_cut_off_gzip_file_is_refused(read):
    with pytest.raises(Failure, match=r"in\.txt"):
        read(gzip.compress(CLEAN.encode())[:-20])


def test_a_missing_time_column_is_named_beside_those_that_exist(read):
    with pytest.raises(Failure, match=r"no column 'when'.*'time', 'host'"):
        read(CLEAN, time=".when")


def test_files_are_interleaved_by_time_with_ties_in_file_order(tmp_path):
    (tmp_path / "a.csv").write_text("time\n3\n1\n")
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b'{"time": 1}\n{"time": 2}\n'))
    rows, _ = rows_of([tmp_path / "*", tmp_path / "a.csv"], ["@origin.file", "@origin.line"])
    assert [(row[TIME], row[".@origin.file"], row[".@origin.line"]) for row in rows] == [
        (1000, '"a"', "3"),
        (1000, '"b"', "1"),
        (2000, '"b"', "2"),
        (3000, '"a"', "2"),
    ]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert [json.loads(row[DOCUMENT]) for row in rows_of(["-"])[0]] == EVENTS


def test_a_pattern_that_matches_nothing_is_a_mistake(tmp_path):
    with pytest.raises(Mistake, match="no file"):
        rows_of([tmp_path / "*.csv"])


@pytest.mark.parametrize(
    ("name", "time", "delimiter"),
    [("online-retail/2010-12-01.csv", "InvoiceDate", ","), ("rfid-fish/reader_ds.tsv", "ARR", "\t")],
)
def test_real_tables_give_the_cells_that_pythons_csv_reads(data, name, time, delimiter):
    with (data / name).open(newline="") as file:
        table = sorted(csv.DictReader(file, delimiter=delimiter), key=lambda row: row[time])
    rows, letters = rows_of([data / name], (), time=time)
    assert letters == []
    assert [json.loads(row[DOCUMENT]) for row in rows] == [{k: v for k, v in row.items() if v} for row in table]


def test_beats_events_with_flat_dotted_keys_are_found_by_path(data):
    file = data / "beats/filebeat-kafka-log-server.json"
    events = sorted(json.loads(file.read_text()), key=lambda event: event["@timestamp"])
    rows, _ = rows_of([file], ["kafka.log.class"], time="@timestamp")
    assert [json.loads(row[".kafka.log.class"]) for row in rows] == [event["kafka.log.class"] for event in events]


@pytest.mark.parametrize("content", ["time\ttags\tload\n1\t1,2\t1.250\n", "time;version;load\n1;1.5;1,250\n"])
def test_a_list_or_version_in_another_column_never_makes_a_number_a_thousand_times_larger(read, content):
    with pytest.raises(Failure, match="250 in the column 'load' reads two ways"):
        read(content)


def test_an_address_in_a_column_that_starts_empty_is_no_number(read):
    events = read("time;load;host\n" + "1;1,5;\n" * 2100 + "2;1.200.100.000;192.168.100.200\n")
    assert events[-1] == {"time": "2", "load": "1200100000", "host": "192.168.100.200"}


def test_a_first_cell_may_start_with_a_line_break(read):
    assert read('host,time\n"\na",1\n"",""\n') == [{"host": "\na", "time": "1"}]
    assert not read.letters


@pytest.mark.parametrize("row", [b'1,"a\n\xff\nb"', b'1,"\xff\n7,x\nb"'])
def test_a_row_over_several_lines_is_one_dead_letter_if_any_is_in_another_encoding(read, row):
    assert read(b"time,host\n%b\n2,c\n" % row) == [{"time": "2", "host": "c"}]
    assert [base64.b64decode(letter.original_base64) for letter in read.letters] == [row]


def test_a_repeated_name_takes_no_other_columns_name(read):
    assert list(read("time,a,a_4,a\n1,2,3,4\n")[0].values()) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("count", [2, 200])
def test_objects_on_lines_of_their_own_inside_an_event_are_not_events(read, small_blocks, count):
    content = '{"time": 1, "rows": [\n' + ",\n".join(['{"time": 2}'] * count) + "\n]}\n"
    assert read(content, "in.json") == [json.loads(content)]


def test_standard_input_cannot_be_read_twice(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(JSON_LINES.encode())))
    rows_of(["-"])
    with pytest.raises(Mistake, match="only one source"):
        rows_of(["-"])


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_the_few_readable_rows_of_a_file_come_whole_and_in_order(form, read, small_blocks):
    events = [{"time": "never" if n % 9 else str(1_700_000_900 - n), "host": f"the host number {n}"} for n in range(90)]
    lines = map(json.dumps, events) if form == "jsonl" else ["time,host", *(",".join(e.values()) for e in events)]
    assert read("\n".join(lines), f"in.{form}") == events[::9][::-1]
    assert len(read.letters) == 80
