import json
import logging

from streams.worker.logs import MOST_OF_A_KIND, QUIET_SECONDS, Json, Text, Unrepeated


def warning(template, *arguments, at=0):
    return logging.makeLogRecord(
        {"msg": template, "args": arguments, "levelno": logging.WARNING, "levelname": "WARNING", "created": 1000 + at}
    )


def test_a_warning_comes_once_a_while_for_each_subject_whatever_its_details():
    said = [("a", "x", 0), ("a", "y", 1), ("b", "x", 2), ("a", "z", QUIET_SECONDS)]
    records = (warning("%s: %s", step, reason, at=at) for step, reason, at in said)
    assert list(map(Unrepeated().filter, records)) == [True, False, True, True]


def test_ever_new_subjects_cannot_flood_the_log():
    assert sum(map(Unrepeated().filter, (warning("%s; waiting", number) for number in range(1000)))) == MOST_OF_A_KIND


def test_an_events_text_cannot_steer_a_terminal_or_pass_for_a_line_of_the_log():
    record = warning("%s", text := "bad \x1b[2J\n12:00:00 INFO fine")
    assert Text().format(record).endswith("WARNING bad \\x1b[2J\n  12:00:00 INFO fine")
    assert json.loads(line := Json().format(record))["message"] == text and "\n" not in line
