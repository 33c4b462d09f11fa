import shutil

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.api import Mistake, Run
from streams.sinks.scacsv import dispatch, files


def at(*times, day="2024-03-04"):
    return [{"timestamp": f"{day} {time}", "n": time} for time in times]


@pytest.fixture
def contents(tables):
    """The first column of each file, by its name without group, day and extension."""
    return lambda: {
        name.removeprefix("cpu__").removesuffix(".csv").replace("20240304", ""): [row[0] for row in rows[1:]]
        for name, rows in tables().items()
    }


def test_a_file_has_a_header_and_is_named_from_its_earliest_to_its_latest_row(start, out):
    run = start(fields=["timestamp", ".tags.host", "@absent"])
    run.send("events", [{"timestamp": f"2024-03-04 10:0{n}", "tags": {"host": n}} for n in (2, 3, 1)])
    assert not list(out.glob("*.csv"))
    run.finish()
    rows = "".join(f"2024-03-04 10:0{n},{n},\n" for n in (2, 3, 1))
    assert {file.name: file.read_text() for file in out.glob("[!.]*")} == {
        "cpu__20240304100100__20240304100300.csv": "timestamp,tags.host,@absent\n" + rows
    }


def test_every_file_has_one_header_through_rotations_and_restarts(start, tables):
    run = start(max_size=2, header=["a,b"])
    texts = ["a,b", 'say "x"', "two\nlines", "é", "\\", "\r\n", "last"]
    for second, text in enumerate(texts):
        run.send("events", [{"timestamp": 1709546400 + second, "n": text}])
        run.restart()
    run.finish()
    texts[5] = "'\r\n"
    assert list(tables().values()) == [[["a,b"], *([text] for text in texts[n : n + 2])] for n in (0, 2, 4, 6)]


def test_an_idle_file_closes_after_a_minute_and_no_empty_file_follows(start, contents):
    run = start()
    for time in ("10:00", "10:01"):
        run.send("events", at(time))
        run.wait("59s")
    run.restart()
    assert contents() == {}
    run.wait("1s")
    assert contents() == {"100000__100100": ["10:00", "10:01"]}
    run.wait("61s")
    run.finish()
    assert len(contents()) == 1


@pytest.mark.parametrize(("options", "closed"), [({}, 0), ({"flush_interval": 5}, 1)])
def test_with_a_width_idleness_closes_a_file_only_if_asked(start, contents, options, closed):
    run = start(file_interval_width="DAY", **options)
    run.send("events", at("10:00"))
    run.wait("70s")
    assert len(contents()) == closed


def test_a_marker_closes_the_file_and_is_not_written(start, contents):
    run, marker = start(), {"timestamp": "2024-03-04 10:30", "SCAWindowMarker": True}
    run.send("events", [marker, *at("10:00", "10:01"), marker, marker, *at("10:02")])
    assert contents() == {"100000__100100": ["10:00", "10:01"]}


def test_an_interval_closes_when_the_slowest_partition_has_passed_it(start, contents):
    run = start(partitions=2, file_interval_width="hour")
    run.send("events", at("10:10", "11:10", "15:10"), partition=0)
    run.send("events", at("10:20"), partition=1)
    assert contents() == {}
    run.send("events", at("11:00"), partition=1)
    assert contents() == {"100000__105959": ["10:10", "10:20"]}


def test_late_rows_go_to_a_second_file_though_the_first_was_moved_away(start, contents, out):
    run = start(file_interval_width="FIFTEEN")
    run.send("events", at("10:01", "10:15"))
    (out / "cpu__20240304100000__20240304101459.csv").unlink()
    run.restart()
    run.send("events", at("10:03"))
    run.send("events", at("10:02", "10:16"))
    assert contents() == {"100200__100300": ["10:03", "10:02"]}


def test_grace_keeps_a_file_open_for_rows_out_of_order(start, contents):
    run = start(file_interval_width="FIVE", grace="30s")
    run.send("events", at("10:04:00", "10:05:29", "10:04:59", "10:05:30"))
    assert contents() == {"100000__100459": ["10:04:00", "10:04:59"]}


def test_a_name_is_never_given_twice_or_taken_from_another_file(start, contents, out):
    run = start(max_size=1)
    run.send("events", at("10:00"))
    (out / "cpu__20240304100000__20240304100000.csv").unlink()
    (out / "cpu__20240304100000__20240304100000_3.csv").write_text("n\nforeign\n")
    run.send("events", at("10:00:00", "10:00:00.5"))
    assert contents()["100000__100000_2"] == ["10:00:00"]
    assert sorted(contents().values()) == [["10:00:00"], ["10:00:00.5"], ["foreign"]]


def test_a_second_run_overwrites_nothing(start, contents):
    for _ in range(3):
        run = start(file_interval_width="MINUTE")
        run.send("events", at("10:00:05"))
        run.finish()
    assert set(contents()) == {"100000__100059", "100005__100005", "100005__100005_2"}


PATTERN = {"time_field_format": "yyyy-MM-dd HH:mm"}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        (PATTERN, "2024-03-31 00:30__2024-03-31 03:45"),
        (PATTERN | {"increment_time": True}, "2024-03-31 00:30__2024-03-31 03:46"),
        ({"increment_time": True}, "20240331003000__20240331034501"),
        ({"increment_time": True, "timestamp_output_format": "yyyy/MM"}, "202403__202404"),
        ({"increment_time": True, "timestamp_output_format": "epoch"}, "1711845000__1711856701"),
        ({"increment_time": True, "file_interval_width": "DAY"}, "20240331000000__20240401000000"),
        ({"increment_time": True, "keep_original_timestamps": True}, "2024-03-31 00:30__2024-03-31 03:45"),
        ({"tz_offset": 3_600_000}, "20240331013000__20240331044500"),
        ({"tz_offset": "-30m"}, "20240331000000__20240331031500"),
        ({"timezone": "Europe/Paris", "timestamp_output_format": "HHmmZ"}, "0030+0100__0345+0200"),
        ({"timezone": "Europe/Paris", "force_GMT_filenames": True}, "20240330233000__20240331014500"),
        (
            {"timezone": "Europe/Paris", "force_GMT_filenames": True, "file_interval_width": "DAY"},
            "20240330230000__20240331215959",
        ),
        ({"timestamp_output_format": "'../../'HH"}, "....00__....03"),
    ],
)
def test_names_follow_the_options(start, tables, options, name):
    run = start(**options)
    run.send("events", at("00:30", "03:45", day="2024-03-31"))
    run.finish()
    assert list(tables()) == [f"cpu__{name}.csv"]


def test_time_text_cannot_lead_out_of_the_folder(start, tables):
    run = start(time_field="day", time_field_format="'/../'dd/MM/yyyy", keep_original_timestamps=True)
    run.send("events", [{"timestamp": 0, "day": "/../04/03/2024"}])
    run.finish()
    assert list(tables()) == ["cpu__..04032024__..04032024.csv"]


def test_the_time_cell_is_rewritten_on_request_and_the_sources_format_holds(start, tables):
    run = start(source={"time_format": "dd/MM/yyyy"}, fields=["timestamp"], time_cell_format="epoch")
    run.send("events", [{"timestamp": "04/03/2024"}])
    run.finish()
    assert tables() == {"cpu__20240304000000__20240304000000.csv": [["timestamp"], ["1709510400"]]}


def test_a_row_without_a_readable_time_is_a_dead_letter(start, contents):
    run = start(time_field="n", time_field_format="HH:mm", timestamp_output_format="HH")
    run.send("events", [*at("10:00"), {"timestamp": 0, "n": "25:00"}, {"timestamp": 0}, *at("11:00")])
    run.finish()
    assert contents() == {"10__11": ["10:00", "11:00"]}
    unreadable, missing = (letter["reason"] for letter in run.dead_letters)
    assert "time_field_format" in unreadable and "missing" in missing


def test_events_without_a_timestamp_go_by_their_own_time_with_no_warning(start, contents, tmp_path, caplog):
    (tmp_path / "events.csv").write_text("at,n\n2024-03-04 10:00,1\n")
    run = start(source={"time": ".at"})
    run.send_files("events", tmp_path / "events.csv")
    run.finish()
    assert (contents(), caplog.messages) == ({"100000__100000": ["1"]}, [])


def test_rows_keep_their_header_when_the_fields_are_edited(start, pipeline, tables):
    run = start()
    run.send("events", at("10:00"))
    run.restart(pipeline(fields=["absent", "n"]))
    run.send("events", at("10:01"))
    run.finish()
    assert list(tables().values()) == [[["n"], ["10:00"]], [["absent", "n"], ["", "10:01"]]]


def test_a_long_file_is_merged_and_sent_in_slices(start, contents, monkeypatch):
    monkeypatch.setattr(files, "MOST_SMALL_PIECES", 3)
    monkeypatch.setattr(dispatch, "SLICE_ROWS", 5)
    run, times = start(), [f"10:{minute:02}" for minute in range(30)]
    for time in times:
        run.send("events", at(time))
    run.finish()
    assert contents() == {"100000__102900": times}


def test_a_large_batch_keeps_its_order_and_is_counted_by_the_row(start, tables):
    run, texts = start(), [f"{n}:" + "x" * (n * 37 % 3000) for n in range(300)]
    run.send("events", [{"timestamp": 1709546400, "n": text} for text in texts])
    run.finish()
    assert list(tables().values()) == [[["n"], *([text] for text in texts)]]
    assert run.counts("files")["events_in"] == run.counts("files")["events_out"] == 300


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.integers(0, 240), st.booleans()), max_size=20), st.sampled_from([0, 3]))
def test_batches_and_restarts_change_no_file(pipeline, tables, out, script, max_size):
    events = [{"timestamp": 1709546400 + second, "n": n} for n, (second, _) in enumerate(script)]

    def files_from(batches):
        shutil.rmtree(out, ignore_errors=True)
        with Run(pipeline(file_interval_width="MINUTE", max_size=max_size), sinks=True) as run:
            for batch, restart in batches:
                run.send("events", batch)
                if restart:
                    run.restart()
            run.finish()
        return sorted(tables().values())

    at_once = files_from([(events, False)])
    assert sorted(int(row[0]) for rows in at_once for row in rows[1:]) == list(range(len(events)))
    assert files_from([([event], restart) for event, (_, restart) in zip(events, script, strict=True)]) == at_once


def test_a_file_waits_for_sliding_windows_that_start_in_it(start, tables):
    window = {"type": "sliding", "interval": "30m", "min_duration": "10m"}
    step = {"type": "aggregate", "input": "events", "group_by": [], "window": window, "evaluate": {"n": {"count": {}}}}
    run = start(steps={"counts": step}, input="counts", file_interval_width="HOUR")
    for event in at(*(f"{hour}:{minute}5" for hour in (10, 11) for minute in range(6))):
        run.send("events", [event])
    assert [len(rows) - 1 for rows in tables().values()] == [2, 6]


def test_hourly_results_of_several_series_make_daily_files_equal_to_duckdbs(start, data, out):
    series = str(data / "nab/realAWSCloudwatch/ec2_cpu*.csv")
    step = {
        "type": "aggregate",
        "input": "events",
        "group_by": [".series"],
        "evaluate": {"top": {"max": ".value"}},
    }
    run = start(
        steps={"hourly": step | {"window": {"type": "tumbling", "interval": "1h"}}},
        input="hourly",
        source={"set": {"series": ".@origin.file"}},
        fields=["timestamp", "series", "top"],
        header=["hour", "series", "top"],
        file_interval_width="DAY",
    )
    run.send_files("events", series)
    run.finish()
    expected = f"""
        select strftime(timestamp, 'cpu__%Y%m%d000000__%Y%m%d235959'), strftime(timestamp, '%Y-%m-%dT%H:00:00.000Z'),
            parse_filename(filename, true), max(value)
        from read_csv('{series}', filename = true) group by all order by all"""
    written = f"""
        select parse_filename(filename, true), hour, series, top::double
        from read_csv('{out}/*.csv', filename = true, all_varchar = true) order by all"""
    assert duckdb.sql(written).fetchall() == duckdb.sql(expected).fetchall()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"group": "../cpu"}, "no slash"),
        ({"path": "out/%{host}.csv"}, "a sink for each"),
        ({"header": ["a", "b"]}, "2 names for 1 fields"),
        ({"file_interval_width": "WEEK"}, "FIFTEEN"),
        ({"csv_options": {"col_sep": '"'}}, "must differ"),
        ({"tz_offset": "soon"}, "not a duration"),
        ({"timestamp_output_format": "%Y"}, "Java pattern"),
    ],
)
def test_wrong_options_are_refused(pipeline, options, reason):
    with pytest.raises(Mistake, match=reason):
        pipeline(**options)
