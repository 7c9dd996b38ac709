"""Columns of numbers or dates, parsed as the order of attempts or as start and end times."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats, Ints
from forreal.data.ids import MAX_EXACT_FLOAT, as_text
from forreal.data.read_report import NoteCode, ReadNote
from forreal.data.sorting import compute_sort_indices, stable_argsort
from forreal.errors import format_option
from forreal.io.formats import SECONDS_PER_UNIT
from forreal.io.options import ReadOptions
from forreal.io.parsing import dates
from forreal.io.parsing.cells import is_majority_match, normalize_text
from forreal.io.parsing.dates import UNAMBIGUOUS, CandidateParses
from forreal.io.parsing.numeric import parse_durations, parse_numbers
from forreal.io.table import SAMPLE_ROW_COUNT, SourceColumn

_TICKS_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}
_SECONDS_PER_DAY = 86_400.0
_NUMBER_PATTERN = r"^[+-]?(\d{1,3}([., ']\d{3})+|\d*)([.,]\d*)?([eE][+-]?\d+)?$"
_TIME_OF_DAY_PATTERN = r"^(1899-12-3[01] )?\d{1,2}:\d\d(:\d\d([.,]\d+)?)?$"


@dataclass(frozen=True)
class ParsedOrder:
    values: Floats | None  # NaN for an empty cell; None if the column is constant
    is_time: bool = False
    notes: tuple[ReadNote, ...] = ()


def parse_order(
    column: SourceColumn, students: Ints, options: ReadOptions, uses_semicolons: bool
) -> ParsedOrder:
    """Parse a sort key. Ambiguous dates are an error only if they change a student's order."""
    hint = (
        f"Correct it, give {format_option('date_format')}, "
        f"or name another column with {format_option('order')}."
    )
    candidates, is_time = _parse_candidates(column, options, uses_semicolons, hint)
    field_order = _choose_field_order(column, students, candidates)
    values = candidates[field_order]
    minimum, maximum = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isinf(minimum) or np.isinf(maximum):
        raise column.build_error(int(np.isinf(values).argmax()), f"is not a finite number. {hint}")
    if _has_precision_loss(column.values, max(-minimum, maximum)):
        # Rank the exact integers, since float64 would create false ties.
        integers = column.values.to_physical() if is_time else _to_int128(column.values)
        if integers.count() == np.count_nonzero(~np.isnan(values)):
            ranks = integers.rank("dense").cast(pl.Float64)
            return ParsedOrder(ranks.to_numpy() if ranks.max() != 1 else None)
    if not minimum < maximum:  # also true if every value is NaN
        return ParsedOrder(None)
    if field_order == UNAMBIGUOUS:
        return ParsedOrder(values, is_time)
    note = ReadNote(NoteCode.DATE_FIELD_ORDER, {"field_order": field_order})
    return ParsedOrder(values, is_time, (note,))


def compute_elapsed_seconds(
    start: SourceColumn, end: SourceColumn, options: ReadOptions, uses_semicolons: bool
) -> Floats:
    """Return `end - start` in seconds, or all NaN if only one of the columns holds dates."""
    hint = (
        f"Correct it, give {format_option('date_format')}, "
        f"or give {format_option('seconds', 'none')}."
    )
    start_candidates, start_is_time = _parse_candidates(start, options, uses_semicolons, hint)
    end_candidates, end_is_time = _parse_candidates(end, options, uses_semicolons, hint)
    if start_is_time != end_is_time:
        return np.full(len(start.values), np.nan)
    duration_candidates = [
        end_times - start_times
        for start_order, start_times in start_candidates.items()
        for end_order, end_times in end_candidates.items()
        if start_order == end_order or UNAMBIGUOUS in (start_order, end_order)
    ]
    if not duration_candidates:
        raise end.build_error(0, f"is in another date format than {start.name}. {hint}")
    if (is_ambiguous := np.ptp(duration_candidates, axis=0) > 0).any():
        raise end.build_error(int(is_ambiguous.argmax()), _format_ambiguity("solving times"))
    durations = duration_candidates[0]
    if start_is_time:
        return np.round(durations, 6)
    if options.time_unit is not None:
        return durations * SECONDS_PER_UNIT[options.time_unit]
    return durations * _infer_seconds_per_tick(next(iter(start_candidates.values())), durations)


def has_ties(order: Floats, students: Ints) -> bool:
    """Return whether any student has the same order twice."""
    return bool(pl.DataFrame({"student": students, "order": order}).is_duplicated().any())


def fill_missing_order(order: Floats, students: Ints) -> Floats:
    """Forward-fill NaN within each student. Leading NaN take the student's minimum."""
    rows = stable_argsort(students)
    student, value = pl.col("student"), pl.col("value")
    frame = pl.DataFrame({"student": students[rows], "value": order[rows]}, nan_to_null=True)
    row_order = value.min() + pl.int_range(pl.len()).over(student)  # for a student with only NaN
    filled = frame.select(
        pl.coalesce(value.forward_fill().over(student), value.min().over(student), row_order)
    )
    result = np.empty(len(order))
    result[rows] = filled.to_series().to_numpy()
    return result


def _parse_candidates(
    column: SourceColumn, options: ReadOptions, uses_semicolons: bool, hint: str
) -> tuple[CandidateParses, bool]:
    """Return the valid parses of `column`, and whether they are times rather than numbers."""
    values = column.values
    if values.dtype == pl.Date:
        values = values.cast(pl.Datetime("ms"))
    if isinstance(values.dtype, pl.Datetime):
        ticks = values.to_physical().cast(pl.Float64).to_numpy()
        return {UNAMBIGUOUS: ticks / _TICKS_PER_SECOND[values.dtype.time_unit]}, True
    if values.dtype.is_temporal():
        return {UNAMBIGUOUS: parse_durations(column, "s", None, False)}, True
    if values.dtype.is_numeric():
        return {UNAMBIGUOUS: values.cast(pl.Float64).to_numpy()}, False

    column = replace(column, values=as_text(values))
    sample = normalize_text(column.values.drop_nulls().head(SAMPLE_ROW_COUNT)).drop_nulls()
    if sample.is_empty():
        sample = normalize_text(column.values).drop_nulls().head(SAMPLE_ROW_COUNT)
    if is_majority_match(sample, _TIME_OF_DAY_PATTERN) and options.date_format is None:
        return {UNAMBIGUOUS: parse_durations(column, "min", None, False)}, True
    has_explicit_format = "%" in (options.date_format or "")
    is_numeric = is_majority_match(sample, _NUMBER_PATTERN) and not has_explicit_format
    if sample.is_empty() or is_numeric:
        return {UNAMBIGUOUS: parse_numbers(column, options.decimal, uses_semicolons, hint)}, False
    return dates.parse_dates(column, options.date_format, hint), True


def _choose_field_order(column: SourceColumn, students: Ints, candidates: CandidateParses) -> str:
    """Return the key of the candidate with the shortest range, if all sort the rows alike."""
    if len(candidates) == 1:
        return next(iter(candidates))
    best = min(candidates, key=lambda field_order: _compute_range(candidates[field_order]))
    for field_order, values in candidates.items():
        if field_order == best:
            continue
        if (row := _find_first_reordered_row(students, candidates[best], values)) is not None:
            raise column.build_error(row, _format_ambiguity("orders"))
    return best


def _format_ambiguity(quantity: str) -> str:
    return (
        f"can be read as more than one date, and the readings give different {quantity}. "
        f"Give {format_option('date_format', dates.DAY_FIRST)} or {dates.MONTH_FIRST}, "
        "or one such as %d/%m/%Y."
    )


def _compute_range(values: Floats) -> float:
    return float(np.fmax.reduce(values) - np.fmin.reduce(values))


def _find_first_reordered_row(students: Ints, order: Floats, other_order: Floats) -> int | None:
    """Return the first row whose rank within its student differs between the two orders."""
    rows = np.flatnonzero(~np.isnan(order))

    def sort_rows(keys: Floats) -> Ints:
        indices = compute_sort_indices(students[rows], keys[rows])
        return rows if indices is None else rows[indices]

    sorted_rows = sort_rows(order)
    reordered_rows = sorted_rows[sorted_rows != sort_rows(other_order)]
    return int(reordered_rows.min()) if len(reordered_rows) else None


def _infer_seconds_per_tick(start_times: Floats, durations: Floats) -> float:
    """Infer the unit of numeric timestamps from their magnitude."""
    magnitude = np.fmax.reduce(start_times)
    are_durations_small = np.count_nonzero(durations < 0.1) > np.count_nonzero(durations >= 0.1)
    if 20_000 < magnitude < 80_000 and are_durations_small:
        return _SECONDS_PER_DAY  # spreadsheet serial dates: days since 1900
    for min_magnitude, seconds_per_tick in ((1e17, 1e-9), (1e14, 1e-6), (1e11, 1e-3)):
        if magnitude > min_magnitude:
            return seconds_per_tick
    return 1.0


def _has_precision_loss(values: pl.Series, magnitude: float) -> bool:
    """Return whether converting `values` to float64 may discard digits."""
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_unit == "ns":
        return bool((values.to_physical() % 1000 != 0).any())
    return magnitude >= MAX_EXACT_FLOAT and not values.dtype.is_float()


def _to_int128(values: pl.Series) -> pl.Series:
    if not values.dtype.is_integer():
        values = normalize_text(values)
    return values.cast(pl.Int128, strict=False)
