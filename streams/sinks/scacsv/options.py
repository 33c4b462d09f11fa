"""The options of the sink, under the names that the Logstash plugin gave them."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from streams.events.paths import Path
from streams.events.settings import DAY, HOUR, MINUTE, SECOND, Duration, Settings, duration, parse_duration
from streams.events.times import OutputFormat, TimeFormat, Zone

WIDTHS = {"MINUTE": MINUTE, "FIVE": 5 * MINUTE, "FIFTEEN": 15 * MINUTE, "HOUR": HOUR, "DAY": DAY}
NOT_IN_NAMES = r"[/\\\x00-\x1f\x7f]"
LONGEST_GROUP = 100  # bytes; file systems take 255 for the whole name

Width = Annotated[
    Literal["MINUTE", "FIVE", "FIFTEEN", "HOUR", "DAY"] | None,
    BeforeValidator(lambda width: (width.upper() or None) if isinstance(width, str) else width),
]


class CsvOptions(Settings):
    col_sep: str = Field(default=",", min_length=1)
    """What stands between cells."""
    row_sep: Literal["\n", "\r\n", "\r"] = "\n"
    """What ends a row."""
    quote_char: str = Field(default='"', min_length=1, max_length=1)
    """What encloses a cell that holds a separator, a line break or this character."""
    force_quotes: bool = False
    """Encloses every cell."""
    quote_empty: bool = True
    """Encloses an empty string, which tells it from a missing field."""

    @field_validator("col_sep", "row_sep", mode="before")
    @classmethod
    def _unescaped(cls, text: object) -> object:
        """YAML leaves `\\t` as two characters outside double quotes."""
        return text.replace(r"\t", "\t").replace(r"\r", "\r").replace(r"\n", "\n") if isinstance(text, str) else text

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.quote_char in self.col_sep or re.search("[\r\n]", self.col_sep + self.quote_char):
            raise ValueError("col_sep and quote_char must differ, and neither may be a line break")
        return self


class FileOptions(Settings):
    fields: tuple[Path, ...] = Field(min_length=1)
    """The paths of the columns, in order."""
    header: tuple[str, ...] | None = None
    """The first line of every file. By default, the fields without their leading dot."""
    path: str = Field(min_length=1)
    """A file name in the folder to write to. Files in progress are hidden, and named after it."""
    group: str = Field(min_length=1)
    """A finished file is named `<group>__<start>__<end>.csv`."""
    max_size: int = Field(default=0, ge=0)
    """Closes a file after so many rows; 0 is off."""
    flush_interval: Duration | None = None
    """Closes a file that has had no row for so long. By default 60 seconds, or off with `file_interval_width`."""
    file_interval_width: Width = None
    """Gives each interval a file, which is closed when the clock passes the interval."""
    grace: Duration = duration("0s")
    """How long past its interval a file waits for rows that are out of order."""
    time_field: Path | None = None
    """The time that files are cut and named by. By default `timestamp`, or the event's time if it has no such field."""
    time_field_format: TimeFormat = None
    """How to read `time_field`: a Java SimpleDateFormat pattern, `epoch` or `epoch_millis`."""
    time_cell_format: OutputFormat = None
    """Rewrites the cell of `time_field`, which otherwise stays as it came."""
    timestamp_output_format: OutputFormat = None
    """The pattern in names. By default `time_field_format`, or else `yyyyMMddHHmmss`."""
    increment_time: bool = False
    """Adds one to the end time, in the smallest unit that the name shows."""
    keep_original_timestamps: bool = False
    """Names a file by the time text of its earliest and latest rows, as it came."""
    timezone: Zone = "UTC"
    """The zone of times without an offset, of intervals, of `time_cell_format` and of names."""
    tz_offset: int | str = 0
    """Shifts the times in names: `-5h`, or a number of milliseconds (seconds if `time_field_format` is `epoch`)."""
    force_GMT_filenames: bool = False
    """Writes the times in names in GMT, whatever `timezone` is."""
    csv_options: CsvOptions = Field(default_factory=CsvOptions)
    """Separators and quoting, named as in Ruby's CSV library."""
    spreadsheet_safe: bool = True
    """Puts `'` before text that a spreadsheet would run as a formula."""

    @field_validator("group")
    @classmethod
    def _fits_in_a_name(cls, group: str) -> str:
        if re.search(NOT_IN_NAMES, group) or group.startswith(".") or len(group.encode()) > LONGEST_GROUP:
            raise ValueError(
                f"group starts a file's name, so it has at most {LONGEST_GROUP} bytes, no slash and no leading dot; "
                "the folder comes from path"
            )
        return group

    @field_validator("path", "group")
    @classmethod
    def _fixed(cls, text: str) -> str:
        if "%{" in text or "\0" in text:
            raise ValueError("this is plain text, without %{field}; use a sink for each value, with where")
        return text

    @field_validator("tz_offset", mode="before")
    @classmethod
    def _number_or_duration(cls, offset: object) -> int | str:
        text = str(offset)
        if re.fullmatch(r"[-+]?[0-9]{1,11}", text):
            return int(text)
        parse_duration(re.sub("^[-+]", "", text))
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.header is not None and len(self.header) != len(self.fields):
            raise ValueError(f"header has {len(self.header)} names for {len(self.fields)} fields")
        if abs(self.name_shift) > DAY:
            raise ValueError("tz_offset is more than a day; write it with a unit, such as -5h")
        return self

    @property
    def width(self) -> int | None:
        return WIDTHS.get(self.file_interval_width or "")

    @property
    def longest_idle(self) -> int | None:
        return MINUTE if self.flush_interval is None and not self.width else self.flush_interval

    @property
    def name_shift(self) -> int:
        if isinstance(self.tz_offset, int):
            return self.tz_offset * (SECOND if self.time_field_format == "epoch" else 1)
        return (-1 if self.tz_offset.startswith("-") else 1) * parse_duration(self.tz_offset.lstrip("+-"))
