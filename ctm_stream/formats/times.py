"""Reads a column of times in their many spellings, and refuses one that has two meanings."""

import re
from typing import Literal, TypeAlias

import polars as pl

from ctm_stream.errors import InputError
from ctm_stream.formats.months import in_english
from ctm_stream.formats.tables.problems import Fix
from ctm_stream.formats.tables.table import Table, encode, quoted, to_numbers, unless, unread
from ctm_stream.messages.limits import MAX_TIME

DateStyle: TypeAlias = Literal["dmy", "mdy", "ymd", "serial", "seconds"]

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_YEARS_2000_TO_2100 = (946_684_800, 4_102_444_800)
_SERIAL_2000_TO_2050 = (36_526, 54_789)
_SERIAL_1970 = 25_569
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {
    name[:length]: month
    for month, name in enumerate(_MONTH_NAMES, 1)
    for length in range(3, len(name) + 1)
}
CLOCK = (
    r"(?<hour>\d{1,2})[:.](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?"
    r"(?:\s*(?<half>[ap])\.?\s?m\.?)?"
    r"\s*(?<utc>z|utc|gmt)?\s*(?:(?<sign>[+-])(?<hours>[01]?\d):?(?<minutes>[0-5]\d)?)?"
)
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+)?"
    r"(?<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<gap>[-/.\s年년])\s*"
    r"(?<middle>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\s月월]+(?<last>\d{1,4})[.日일]?"
    rf"(?:(?:t|,?\s+(?:at\s+)?){CLOCK})?(?:\s\([^)]*\))?$"
)
_ZONE_LETTERS = r"(\d|[AaPp][Mm]) (?:[A-FH-Z][A-Z]{0,2}|G[A-LN-Z])T$"
_SECONDS = Fix("For seconds", "dates", "seconds")
_ANY_DATE = (
    r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|^\d{4}[-/.]\d\d?[-/.]\d|\pL{3}.* (19|20)\d\d(,? .*\d:\d\d|$)"
)
_ABOUT_TIME = re.compile(
    r"(?i)time|date|stamp|epoch|unix|when|submit|creat|answered|^ts[ _]|[ _](at|on|ts)$"
)
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_STAMP = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d"
_STANDARD = {  # What may follow the seconds, and how polars reads it: far faster than _SPELLING.
    "Z": "Z",
    "": "",
    r"\.\d{3}Z": "%.3fZ",
    r"(\.\d+)?(Z|[+-]\d\d:?\d\d)": "%.f%#z",
    r"\.\d+": "%.f",
}


def read_times(
    table: Table, heading: str, style: DateStyle | None = None, zone: str = "UTC"
) -> tuple[pl.Series, list[str]]:
    """Unix seconds, null where untimed, and notes on how they were read."""
    reader = _Reader(table, heading, style, zone)
    return reader.seconds(), reader.notes


def looks_like_times(values: pl.Series) -> bool:
    """Whether a column's first cells are dates, or are numbers under a heading about time."""
    sample = values.drop_nulls().head(20)
    large = to_numbers(sample) > _YEARS_2000_TO_2100[0]
    counts = to_numbers(sample).is_between(*_SERIAL_2000_TO_2050) & ("date" in values.name.lower())
    numeric = (large | counts | sample.str.contains(_COMPACT + "$")) & bool(
        _ABOUT_TIME.search(values.name)
    )
    return len(sample) > 0 and (numeric.fill_null(False) | sample.str.contains(_ANY_DATE)).all()


class _Reader:
    def __init__(self, table: Table, heading: str, style: DateStyle | None, zone: str) -> None:
        self.table, self.heading, self.style, self.zone = table, heading, style, zone
        self.notes: list[str] = []
        try:
            pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(zone)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"There is no time zone called {quoted(zone)}. Use a name such as Europe/Paris."
            ) from None

    def refuse(self, bad: pl.Series, cause: str, *fixes: Fix) -> None:
        self.table.refuse(bad, self.heading, cause, *fixes)

    def seconds(self) -> pl.Series:
        text = self.table.cells[self.heading]
        numbers = to_numbers(text)
        if self.are_compact_dates(text, numbers):
            numbers = numbers.clear(len(numbers))
        seconds = self.from_numbers(text, numbers)
        spelt = unread(text, seconds)
        if spelt.any():
            seconds = seconds.fill_null(self.from_text(unless(~spelt, text)))
            self.refuse(
                unless(seconds.is_not_null(), text).str.contains(_ZONE_LETTERS)
                & (self.zone == "UTC"),
                "names its zone by letters, which mean different zones around the world.",
                Fix("To name the zone, as in America/New_York", "timezone", ask="ZONE"),
            )
            self.refuse(
                spelt & seconds.is_null(),
                "is not a date and time that exists. Write it like 2025-03-04 09:30:00, or as "
                "Unix seconds.",
                Fix("If the column is not the time of the answer", "ignore", self.heading),
            )
        self.refuse(seconds.abs() > MAX_TIME, "is out of range for a time in Unix seconds.")
        return seconds

    def are_compact_dates(self, text: pl.Series, numbers: pl.Series) -> bool:
        """20250304 could be a day, or Unix seconds in 1970. 20250304093000 can only be a date."""
        if self.style == "seconds" or not _all_between(numbers, 19_000_101, 21e12):
            return False
        written = text.filter(numbers.is_not_null())
        if not written.str.contains(_COMPACT + r"(\d{6})?$").all():
            return False
        if self.style != "ymd":
            self.refuse(
                numbers < 1e8,
                "could be a date or Unix seconds.",
                Fix("For a date", "dates", "ymd"),
                _SECONDS,
            )
        return True

    def from_numbers(self, text: pl.Series, numbers: pl.Series) -> pl.Series:
        if self.style == "serial":
            days = numbers.clip(-1e7, 1e7) - _SERIAL_1970
            return _seconds(self.placed((days * 86_400).round().cast(pl.Int64) * 1_000_000))
        if _all_between(numbers, 1, 1000) and text.str.contains(r"^\d+(,\d{3})?$").all():
            self.refuse(text.str.contains(","), "could be thousands or a fraction. Drop the comma.")
        if self.style == "seconds":
            return numbers
        if _all_between(numbers, *_SERIAL_2000_TO_2050):
            self.refuse(
                numbers.is_not_null(),
                "could be a spreadsheet's count of days, or seconds.",
                Fix("For days", "dates", "serial"),
                _SECONDS,
            )
        for unit, scale in (("milli", 1e3), ("micro", 1e6), ("nano", 1e9)):
            if _all_between(numbers, *(edge * scale for edge in _YEARS_2000_TO_2100)):
                self.notes.append(f"Read times as Unix {unit}seconds.")
                return _seconds(numbers, scale)
        return numbers

    def from_text(self, text: pl.Series) -> pl.Series:
        micros = text.clear(len(text)).cast(pl.Int64)
        for pattern, ending in _STANDARD.items():
            standard = text.str.contains(f"{_STAMP}{pattern}$")
            if standard.any():
                epoch = _standard(unless(~standard, text), ending)
                micros = micros.fill_null(epoch if "z" in ending.lower() else self.placed(epoch))
                if micros.null_count() == text.null_count():
                    return _seconds(micros)
        return _seconds(micros.fill_null(self.from_spellings(unless(micros.is_not_null(), text))))

    def from_spellings(self, text: pl.Series) -> pl.Series:
        distinct, codes = encode(text)
        if self.zone != "UTC":
            distinct = distinct.str.replace(_ZONE_LETTERS, "$1")
        parts = (
            in_english(distinct.str.to_lowercase())
            .str.replace(_COMPACT + r"t?(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
            .str.replace(_COMPACT + "$", "$1-$2-$3")
            .str.extract_groups(_SPELLING)
            .struct.unnest()
        )
        days = self.days(parts, codes)
        local, offset = parts.select(days * 86_400_000_000 + _clock(), _offset()).gather(codes)
        return (local - offset).fill_null(self.placed(unless(offset.is_not_null(), local)))

    def days(self, parts: pl.DataFrame, codes: pl.Series) -> pl.Series:
        """Days since 1970, in the one order of day, month and year that suits the whole column."""
        orders: list[str] = [self.style] if self.style in _ORDERS else list(_ORDERS)
        readings = {order: parts.select(_day(order, self.style)).to_series() for order in orders}
        fewest = min(days.null_count() for days in readings.values())
        best, *rivals = (order for order in orders if readings[order].null_count() == fewest)
        if best == "dmy" and (parts["gap"] == ".").all():  # Dots never put the month first.
            rivals = []
        for rival in rivals:
            self.refuse(
                readings[best].ne_missing(readings[rival]).gather(codes),
                f"could be {_ORDERS[best]} or {_ORDERS[rival]}.",
                *(Fix(f"For {_ORDERS[each]}", "dates", each) for each in (best, rival)),
            )
        if any(not readings[best].equals(days) for days in readings.values()):
            self.notes.append(f"Read dates {_ORDERS[best]}.")
        return readings[best]

    def placed(self, local: pl.Series) -> pl.Series:
        """Microseconds on the zone's wall clock, as Unix microseconds."""
        if self.zone == "UTC":
            return local
        wall = local.cast(pl.Datetime("us")).dt
        placed = wall.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        self.refuse(
            placed.is_null() & local.is_not_null(),
            f"is in the hour that clocks skipped in {self.zone}.",
            Fix("If the times are in another zone", "timezone", ask="ZONE"),
        )
        return placed.dt.epoch("us")


def _standard(text: pl.Series, ending: str) -> pl.Series:
    gap = " " if text.str.contains(" ", literal=True).all() else "T"
    spelling = f"%Y-%m-%d{gap}%H:%M:%S{ending}"
    return text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.epoch("us")


def _all_between(numbers: pl.Series, low: float, high: float) -> bool:
    return numbers.count() > 0 and numbers.is_between(low, high).all()


def _seconds(ticks: pl.Series, per_second: float = 1e6) -> pl.Series:
    """Divided by numpy, which rounds as the same time sent over HTTP is rounded."""
    return pl.Series(ticks.to_numpy() / per_second, nan_to_null=True)


def _whole(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


def _day(order: str, style: DateStyle | None) -> pl.Expr:
    """A long year in front, or a month's name, settles a row's order whatever `order` says."""
    first, middle, last = pl.col("first"), pl.col("middle"), pl.col("last")
    as_ymd, as_dmy, as_mdy = (
        _date(first, middle, last),
        _date(last, middle, first),
        _date(last, first, middle),
    )
    return (
        pl.when(first.str.contains("[a-z]"))
        .then(as_mdy)
        .when(first.str.len_bytes() == 4)
        .then(as_ymd)
        .when(middle.str.contains("[a-z]") & (style != "ymd"))
        .then(as_dmy)
        .when(middle.str.contains("[a-z]") & (last.str.len_bytes() == 4))
        .then(as_dmy)
        .otherwise({"dmy": as_dmy, "mdy": as_mdy, "ymd": as_ymd}[order])
    )


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    century = pl.when(year < "70").then(pl.lit("20")).otherwise(pl.lit("19"))
    digits = year.str.len_bytes()
    year = pl.when(digits == 2).then(century + year).when(digits == 4).then(year)
    month = month.replace({name: str(number) for name, number in _MONTHS.items()})
    written = pl.concat_str(year, month, day, separator="-")
    return written.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _clock() -> pl.Expr:
    """Microseconds since midnight; null for a time that no clock shows."""
    hour, minute, half = _whole("hour").fill_null(0), _whole("minute").fill_null(0), pl.col("half")
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    possible = (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (minute < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    micros = (hour * 60 + minute) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
    return pl.when(possible & (second < 61)).then(micros)


def _offset() -> pl.Expr:
    """Microseconds ahead of UTC; null where the text names no zone."""
    size = (_whole("hours") * 60 + _whole("minutes").fill_null(0)) * 60_000_000
    signed = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    return signed.fill_null(pl.when(pl.col("utc").is_not_null()).then(0)).alias("offset")
