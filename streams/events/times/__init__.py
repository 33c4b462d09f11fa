"""The one parser and formatter of times. A time is epoch milliseconds, in the years 1 to 9999."""

from streams.events.times.reading import EARLIEST, LATEST, TimeFormat, parse_time, read_times, time_problem
from streams.events.times.writing import OutputFormat, format_time, iso
from streams.events.times.zones import Zone

__all__ = [
    "EARLIEST",
    "LATEST",
    "OutputFormat",
    "TimeFormat",
    "Zone",
    "format_time",
    "iso",
    "parse_time",
    "read_times",
    "time_problem",
]
