"""Writes times as Java's SimpleDateFormat does."""

import polars as pl

from streams.events.settings import HOUR, MINUTE
from streams.events.times import zones
from streams.events.times.java_patterns import Letters, tokens

STRFTIME = {
    ("y", 2): "%y",
    ("y", 4): "%Y",
    ("M", 2): "%m",
    ("d", 2): "%d",
    ("H", 2): "%H",
    ("m", 2): "%M",
    ("s", 2): "%S",
    ("S", 3): "%3f",
}
NAMES = {"G": ("AD", "AD"), "M": ("%b", "%B"), "L": ("%b", "%B"), "E": ("%a", "%A"), "a": ("%p", "%p")}
"""Short, and for four letters or more."""


def written(instant: pl.Expr, pattern: str, zone: str) -> pl.Expr:
    local = zones.to_local(instant, zone)
    shown = local.cast(pl.Datetime("ms"))
    pieces: list[str | pl.Expr] = [""]  # text is for strftime, which writes a whole run of parts in one pass
    for token in tokens(pattern):
        piece: str | pl.Expr
        if isinstance(token, str):
            piece = token.replace("%", "%%")
        elif token.numeric:
            piece = STRFTIME.get(token) or _number(shown, token).cast(pl.String).str.zfill(token.width)
        elif token.letter in NAMES:
            piece = NAMES[token.letter][token.width > 3]
        else:
            piece = _zone(instant, local - instant, token, zone)
        if isinstance(piece, str) and isinstance(pieces[-1], str):
            pieces[-1] += piece
        else:
            pieces.append(piece)
    texts = [shown.dt.strftime(piece) if isinstance(piece, str) else piece for piece in pieces if not _empty(piece)]
    return texts[0] if len(texts) == 1 else pl.concat_str(texts)


def _empty(piece: str | pl.Expr) -> bool:
    return isinstance(piece, str) and not piece


def _number(shown: pl.Expr, token: Letters) -> pl.Expr:
    time = shown.dt
    since_sunday = time.weekday() % 7
    saturday = (shown + pl.duration(days=6 - since_sunday, time_unit="ms")).dt
    number = {
        "y": time.year(),
        "Y": saturday.year(),
        "M": time.month(),
        "L": time.month(),
        "w": (saturday.ordinal_day() + 6) // 7,
        "W": (time.day() + 12 - since_sunday) // 7,
        "D": time.ordinal_day(),
        "d": time.day(),
        "F": (time.day() + 6) // 7,
        "u": time.weekday(),
        "H": time.hour(),
        "k": (time.hour() + 23) % 24 + 1,
        "K": time.hour() % 12,
        "h": (time.hour() + 11) % 12 + 1,
        "m": time.minute(),
        "s": time.second(),
        "S": time.millisecond(),
    }[token.letter]
    return number % 100 if token == ("Y", 2) else number


def _zone(instant: pl.Expr, offset: pl.Expr, token: Letters, zone: str) -> pl.Expr:
    hours = pl.when(offset < 0).then(pl.lit("-")).otherwise(pl.lit("+")) + _two_digits(offset.abs() // HOUR)
    minutes = _two_digits(offset.abs() // MINUTE % 60)
    if token.letter == "Z":
        return hours + minutes
    if token.letter == "X":
        return (
            pl.when(offset == 0)
            .then(pl.lit("Z"))
            .otherwise([hours, hours + minutes, hours + ":" + minutes][token.width - 1])
        )
    unnamed = "GMT" + hours + ":" + minutes
    if zone != zones.UTC and zones.fixed_offset(zone) is not None:
        return unnamed
    short = instant.cast(pl.Datetime("ms", zone)).dt.strftime("%Z")
    if token.width < 4:
        return pl.when(short.str.contains("^[A-Z]")).then(short).otherwise(unnamed)
    full = {f"{name}{ahead * HOUR}": full for name, (ahead, full) in zones.ABBREVIATIONS.items()}
    return (short + offset.cast(pl.String)).replace_strict(full, default=unnamed, return_dtype=pl.String)


def _two_digits(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.String).str.zfill(2)
