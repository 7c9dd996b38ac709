"""Parsing of date strings to Unix time in seconds. A time with no zone is taken as UTC."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal._utils.quoting import summarize_exception
from forreal.data.ids import as_text
from forreal.errors import InputError, format_option
from forreal.io.parsing.cells import normalize_text
from forreal.io.table import SourceColumn

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = FIELD_ORDERS = ("day-first", "month-first", "year-first")
UNAMBIGUOUS = ""

# The valid parses of one column, keyed by field order, or by UNAMBIGUOUS if there was no choice.
CandidateParses = dict[str, Floats]

_MAX_FORMATS_PER_COLUMN = 24  # cells may differ in having seconds, a zone, a weekday, ...
_MIN_TIMESTAMP = -3e10  # about the year 1020
_MONTH_PATTERN = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_TIME_PATTERN = re.compile(
    r"(?<![\d:+])\d{1,2}:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<am_pm> ?[ap]m\b)?"
    r"(?P<offset>(?P<offset_prefix> ?(?:GMT|UTC)?)[+-]\d\d(?::?\d\d)?\b)?",
    re.IGNORECASE,
)
_YEAR_FIRST_PATTERN = re.compile(r"\d{4}([-/.]?)\d{1,2}\1\d{1,2}(?!\d)")
_YEAR_LAST_PATTERN = re.compile(r"\d{1,2}([-/.] ?)\d{1,2}\1(\d{4}|\d\d)(?!\d)")
_TOKEN_PATTERN = re.compile(
    rf"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|{_MONTH_PATTERN}|\d+", re.IGNORECASE
)


class _ParseResult(NamedTuple):
    timestamps: Floats
    first_invalid_row: int | None


def parse_dates(column: SourceColumn, date_format: str | None, hint: str) -> CandidateParses:
    """Parse `column` under each field order that is valid for all of its rows.

    `date_format` is a strptime format, one of `FIELD_ORDERS`, or None to infer it. `hint` ends
    the message for an invalid cell.
    """
    text = as_text(column.values)
    if date_format is not None and date_format not in FIELD_ORDERS:
        return {UNAMBIGUOUS: _parse_with_explicit_format(column, normalize_text(text), date_format)}
    first_cell = normalize_text(text.drop_nulls().head(1)).drop_nulls()
    if len(first_cell) and _YEAR_FIRST_PATTERN.match(first_cell[0]):
        # Fast path: ISO dates, by far the most common, usually need no normalization.
        result = _parse_with_inferred_formats(text, DAY_FIRST)
        if result.first_invalid_row is None:
            return {UNAMBIGUOUS: result.timestamps}

    text = normalize_text(text).str.replace(r"(:\d\d:\d\d),(\d+)$", "${1}.${2}")
    # Dates with dots are always day-first, so only slashes and dashes are ambiguous.
    is_ambiguous = date_format is None and text.str.contains(r"^\D*\d{1,2}[-/] ?\d{1,2}[-/]").any()
    field_orders = [DAY_FIRST, MONTH_FIRST] if is_ambiguous else [date_format or DAY_FIRST]
    if is_ambiguous and text.str.contains(r"^\d\d-\d\d-\d\d\b").all():
        field_orders.append(YEAR_FIRST)
    results = {order: _parse_with_inferred_formats(text, order) for order in field_orders}
    candidates = {
        field_order if is_ambiguous else UNAMBIGUOUS: result.timestamps
        for field_order, result in results.items()
        if result.first_invalid_row is None
    }
    if not candidates:
        row = max(result.first_invalid_row or 0 for result in results.values())
        raise column.build_error(
            row, f"is not a number or a date like the rest of its column. {hint}"
        )
    return candidates


def is_date(cell: str) -> bool:
    is_number = cell.replace(".", "", 1).isdigit()
    return not is_number and any(
        _parse_with_inferred_formats(pl.Series([cell]), field_order).first_invalid_row is None
        for field_order in (DAY_FIRST, MONTH_FIRST)
    )


def _parse_with_explicit_format(column: SourceColumn, text: pl.Series, date_format: str) -> Floats:
    option = format_option("date_format", date_format)
    # In Python `.%f` is a fraction of a second, but polars would read it as nanoseconds.
    polars_format = date_format.replace(".%f", "%.f")
    try:
        timestamps = _to_unix_seconds(text, polars_format)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{option} is not a format ({summarize_exception(error)}). "
            f"Give one such as %d/%m/%Y, or {DAY_FIRST} or {MONTH_FIRST}."
        ) from error
    if not any(directive in polars_format for directive in ("%H", "%I", "%T")):
        for time_format in (" %H:%M", " %H:%M:%S%.f"):
            with_time = _to_unix_seconds(text, polars_format + time_format)
            timestamps = np.where(np.isnan(timestamps), with_time, timestamps)
    is_invalid = np.isnan(timestamps) & text.is_not_null().to_numpy()
    if is_invalid.any():
        raise column.build_error(
            int(is_invalid.argmax()), f"does not fit {option}. Try {DAY_FIRST} or {MONTH_FIRST}."
        )
    return timestamps


def _parse_with_inferred_formats(text: pl.Series, field_order: str) -> _ParseResult:
    """Infer a format from the first unparsed row, apply it to all unparsed rows, and repeat."""
    timestamps = np.full(len(text), np.nan)
    unparsed_rows = np.flatnonzero(text.is_not_null().to_numpy())
    for _ in range(_MAX_FORMATS_PER_COLUMN):
        if len(unparsed_rows) == 0:
            break
        date_format = _infer_datetime_format(text[int(unparsed_rows[0])], field_order)
        # Literal digits in the format would be discarded, yet might determine the order.
        if re.search(r"\d", date_format):
            break
        if not (re.search("%[Yy]", date_format) and re.search("%[mbB]", date_format)):
            break
        unparsed = text if len(unparsed_rows) == len(text) else text.gather(unparsed_rows)
        try:
            parsed = _to_unix_seconds(unparsed, date_format)
        except pl.exceptions.PolarsError:
            break
        if np.isnan(parsed[0]):
            break
        timestamps[unparsed_rows] = parsed
        unparsed_rows = unparsed_rows[np.isnan(parsed)]
    return _ParseResult(timestamps, int(unparsed_rows[0]) if len(unparsed_rows) else None)


def _to_unix_seconds(text: pl.Series, date_format: str) -> Floats:
    """Parse `text` with one strptime format, giving NaN where it does not match."""
    datetimes = text.str.to_datetime(date_format, time_unit="us", strict=False, cache=False)
    seconds = (datetimes.to_physical() / 1e6).to_numpy(writable=True)
    # %Y also matches the 24 of 12/03/24, as a year of the first century.
    seconds[seconds < _MIN_TIMESTAMP] = np.nan
    return seconds


def _infer_datetime_format(cell: str, field_order: str) -> str:
    """Return the strptime format of a date with an optional time of day."""
    cell = cell.replace("%", "%%")
    time = _TIME_PATTERN.search(cell)
    if time is None:
        return _infer_date_format(cell, field_order)
    am_pm = time["am_pm"] or ""
    time_format = "%I:%M" if am_pm else "%H:%M"
    time_format += ":%S" if time["seconds"] else ""
    time_format += "%.f" if time["fraction"] else ""
    time_format += am_pm[:-2] + "%p" if am_pm else ""
    time_format += time["offset_prefix"] + "%#z" if time["offset"] else ""
    # A NUL stands in for the time, so that its digits are not taken for date fields.
    date = f"{cell[: time.start()]}\0{cell[time.end() :]}"
    return _infer_date_format(date, field_order).replace("\0", time_format)


def _infer_date_format(date: str, field_order: str) -> str:
    if match := _YEAR_FIRST_PATTERN.match(date):
        suffix = re.sub(r"^T\d{6}", "T%H%M%S", date[match.end() :])
        return match[1].join(["%Y", "%m", "%d"]) + suffix
    if re.fullmatch(r"\d{4}-\d\d", date):
        return "%Y-%m"
    if match := _YEAR_LAST_PATTERN.match(date):
        year = "%Y" if len(match[2]) == 4 else "%y"
        directives = {
            DAY_FIRST: ["%d", "%m", year],
            MONTH_FIRST: ["%m", "%d", year],
            YEAR_FIRST: ["%y", "%m", "%d"],
        }
        return match[1].join(directives[field_order]) + date[match.end() :]

    # With a month name, the first short number is the day and the second is the year.
    short_number_directives = iter(["%d", "%y"])

    def to_directive(match: re.Match[str]) -> str:
        token = match[0]
        if token.isdigit():
            return "%Y" if len(token) == 4 else next(short_number_directives, token)
        if re.fullmatch(_MONTH_PATTERN, token, re.IGNORECASE):
            return "%b" if len(token) == 3 else "%B"
        return "%a" if len(token) == 3 else "%A"

    return _TOKEN_PATTERN.sub(to_directive, date)
