"""Parsing of locale-formatted numbers and of durations."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.ids import as_text
from forreal.errors import format_option
from forreal.io.formats import SECONDS_PER_UNIT
from forreal.io.parsing.cells import normalize_text
from forreal.io.table import SAMPLE_ROW_COUNT, SourceColumn

# Captures days, hours, minutes and seconds. Excel prefixes a time with its epoch date.
_DURATION_PATTERN = r"^(?:(\d+) days?,? )?(?:1899-12-3[01] )?(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)$"


def parse_numbers(
    column: SourceColumn, decimal: str | None, uses_semicolons: bool, hint: str
) -> Floats:
    """Return a float per row, or NaN for an empty cell.

    One decimal mark applies to the whole column: `decimal` ("point" or "comma"), or else the one
    inferred from the values and `uses_semicolons`. `hint` ends the message for an invalid cell.
    """
    if column.values.dtype.is_numeric():
        return column.values.cast(pl.Float64).to_numpy()
    text = as_text(column.values)
    # Fast path: only null markers, and ungrouped numbers with the file's default decimal mark.
    uses_comma = uses_semicolons if decimal is None else decimal == "comma"
    if not (uses_comma and text.str.contains(".", literal=True).any()):
        canonical = text.str.replace(",", ".", literal=True) if uses_comma else text
        numbers = canonical.cast(pl.Float64, strict=False)
        is_complete = numbers.null_count() == text.null_count()
        if is_complete or normalize_text(text.filter(numbers.is_null()).unique()).count() == 0:
            return numbers.to_numpy()
    return _parse_localized_numbers(column, normalize_text(text), decimal, uses_semicolons, hint)


def parse_durations(
    column: SourceColumn, unit: str, decimal: str | None, uses_semicolons: bool
) -> Floats:
    """Return seconds per row, from numbers in `unit` or from clock notation such as 1:05.5."""
    values = column.values
    if values.dtype == pl.Duration:
        return (values.dt.total_microseconds() / 1e6).to_numpy()
    hint = (
        f"Correct it, name another column with {format_option('seconds')}, "
        f"or give {format_option('seconds', 'none')}."
    )
    if (
        values.dtype.is_temporal()
        or as_text(values.drop_nulls().head(SAMPLE_ROW_COUNT)).str.contains(":").any()
    ):
        return _parse_clock_durations(replace(column, values=normalize_text(values)), unit, hint)
    numbers = parse_numbers(column, decimal, uses_semicolons, hint)
    return numbers if unit == "s" else numbers * SECONDS_PER_UNIT[unit]


def _parse_localized_numbers(
    column: SourceColumn, text: pl.Series, decimal: str | None, uses_semicolons: bool, hint: str
) -> Floats:
    # Remove spaces and apostrophes that group thousands, and replace the Unicode minus sign.
    text = text.str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}").str.replace("−", "-")  # noqa: RUF001
    with_point = _parse_with_marks(text, decimal_mark=".", thousands_mark=",")
    with_comma = _parse_with_marks(text, decimal_mark=",", thousands_mark=".")
    if decimal is None and with_point.null_count() == with_comma.null_count() == text.null_count():
        decimal = _infer_decimal_mark(column, text, with_point != with_comma, uses_semicolons)
    if decimal is None:
        decimal = "comma" if with_comma.null_count() < with_point.null_count() else "point"
    numbers = with_comma if decimal == "comma" else with_point
    if (row := _find_first_true(numbers.is_null() & text.is_not_null())) is not None:
        raise column.build_error(row, f"is not a number. {hint}")
    return numbers.to_numpy()


def _parse_with_marks(text: pl.Series, decimal_mark: str, thousands_mark: str) -> pl.Series:
    """Parse `text` as floats, with null where `thousands_mark` does not group three digits."""
    thousands, decimal = re.escape(thousands_mark), re.escape(decimal_mark)
    grouped_pattern = rf"^[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({decimal}\d*)?$"
    is_valid = ~text.str.contains(thousands_mark, literal=True) | text.str.contains(grouped_pattern)
    ungrouped = text.str.replace_all(thousands_mark, "", literal=True)
    canonical = ungrouped.str.replace(decimal_mark, ".", literal=True)
    return canonical.cast(pl.Float64, strict=False).set(~is_valid.fill_null(True), None)


def _infer_decimal_mark(
    column: SourceColumn, text: pl.Series, is_ambiguous: pl.Series, uses_semicolons: bool
) -> str:
    """Choose the mark of a column that parses with both, as one of 950 and 1,234 does."""
    row = _find_first_true(is_ambiguous)
    if row is None:
        return "point"
    has_comma = "," in text[row]
    if uses_semicolons and has_comma:
        return "comma"
    # If the point grouped thousands, the numbers under 1,000 would have none.
    if not has_comma and is_ambiguous.all():
        return "point"
    raise column.build_error(
        row,
        "could hold a decimal mark or a thousands mark. "
        f"Give {format_option('decimal', 'point')} or {format_option('decimal', 'comma')}.",
    )


def _parse_clock_durations(column: SourceColumn, unit: str, hint: str) -> Floats:
    groups = column.values.str.extract_groups(_DURATION_PATTERN).struct.unnest()
    days, hours, minutes, seconds = (
        group.str.replace(",", ".").cast(pl.Float64) for group in groups
    )
    if (row := _find_first_true(seconds.is_null() & column.values.is_not_null())) is not None:
        raise column.build_error(row, f"is not a duration such as 1:05 or 0:01:05. {hint}")
    total_seconds = ((days.fill_null(0) * 24 + hours.fill_null(0)) * 60 + minutes) * 60 + seconds
    # Two fields are minutes and seconds, unless `unit` implies hours and minutes.
    scale = np.where(hours.is_null().to_numpy() & (unit in ("min", "h")), 60.0, 1.0)
    return (total_seconds * pl.Series(scale)).to_numpy()


def _find_first_true(mask: pl.Series) -> int | None:
    return mask.arg_true()[0] if mask.any() else None
