"""Choosing the order and solving-time columns where names are not enough, by sampling cells."""

import re

import polars as pl

from forreal._utils.quoting import quote_text
from forreal.data.read_report import NoteCode, ReadNote
from forreal.errors import InputError, format_option
from forreal.io import formats
from forreal.io.formats import TIME_UNIT_ALIASES, normalize_column_name
from forreal.io.options import ReadOptions
from forreal.io.parsing.cells import ROUNDED_NUMBER_PATTERN, is_majority_match, normalize_text
from forreal.io.parsing.dates import is_date
from forreal.io.roles.lookup import index_by_normalized_name
from forreal.io.roles.mapping import RoleMapping
from forreal.io.table import Table

# Excel's mm:ss.0 display of a timestamp, which drops the date and the hour.
_TRUNCATED_TIME_PATTERN = r"^\d{1,2}:\d\d[.,]\d$"
# A time without a date. It also matches everything that the pattern above does.
_TIME_OF_DAY_PATTERN = r"(?i)^(1899-12-3[01] )?\d{1,2}:\d\d(:\d\d)?([.,]\d+)?( ?[ap]m)?$"
_FLAG_PATTERN = r"^(\D*|[01])$"
_MIN_UNIX_TIME = 1e8  # 1973 as a timestamp, and three years as a duration


def resolve_time_columns(
    table: Table, roles: RoleMapping, options: ReadOptions, fixed_roles: set[str]
) -> None:
    """Complete the order, solving time and time unit of `roles`, after assignment by name."""
    _assign_generic_time_column(table, roles, fixed_roles)
    _replace_dateless_order(table, roles, is_explicit=options.order is not None)
    roles.is_order_inferred_counter = "order" not in fixed_roles and any(
        normalize_column_name(name) in formats.COUNTER_NAMES
        for name in roles.columns.get("order", ())
    )
    if "seconds" in roles.columns:
        roles.time_unit = options.time_unit or find_time_unit(roles.columns["seconds"][0]) or "s"
    elif "seconds" not in fixed_roles and "log_time" not in roles.columns:
        roles.start_end_columns = _find_start_end_columns(table)
        if roles.start_end_columns is not None:
            roles.time_unit = options.time_unit or "s"


def find_time_unit(name: str) -> str | None:
    """Return the unit in a column name such as `responseTimeMs`, if any."""
    words = _split_words(name)
    return next((TIME_UNIT_ALIASES[word] for word in words if word in TIME_UNIT_ALIASES), None)


def strip_time_unit(name: str) -> str:
    """Normalize a column name without its unit: `Duration in ms` gives `duration`."""
    words = _split_words(name)
    return "".join(word for word in words if word not in TIME_UNIT_ALIASES and word != "in")


def _split_words(name: str) -> list[str]:
    """Split at punctuation and at camelCase boundaries, and convert to lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _sample_text(table: Table, column: str) -> pl.Series:
    return normalize_text(table.sample(column)).drop_nulls()


def _assign_generic_time_column(table: Table, roles: RoleMapping, fixed_roles: set[str]) -> None:
    """Assign a column called `time`, which may hold timestamps or durations."""
    unassigned = roles.get_unassigned_columns(table)
    column = index_by_normalized_name(list(unassigned)).get("time")
    if column is None or (sample := _sample_text(table, column)).is_empty():
        return
    order_key = None
    if "order" in roles.columns:
        order_key = normalize_column_name(roles.columns["order"][0])
    # An order that was inferred from a fallback name may be replaced.
    can_be_order = "order" not in fixed_roles and (
        order_key is None or order_key in formats.FALLBACK_NAMES["order"]
    )
    needs_order = can_be_order and order_key is None
    needs_seconds = "seconds" not in fixed_roles and not roles.has_time_column
    is_unix_time = (sample.cast(pl.Float64, strict=False).fill_null(0) > _MIN_UNIX_TIME).all()

    if is_majority_match(sample, _TIME_OF_DAY_PATTERN):
        if can_be_order and order_key in (None, "date"):
            roles.columns["order"] = (column,)
    elif is_unix_time or is_date(sample[0]) or is_majority_match(sample, ROUNDED_NUMBER_PATTERN):
        if can_be_order:
            roles.columns["order"] = (column,)
    elif needs_order and needs_seconds:
        raise InputError(
            f"{table.locations.source}: the column {quote_text(column)} could say when an attempt "
            f"was made or how long it took. Give {format_option('order', column)} or "
            f"{format_option('seconds', column)}."
        )
    elif needs_seconds:
        roles.columns["seconds"] = (column,)
    elif needs_order:
        roles.columns["order"] = (column,)


def _replace_dateless_order(table: Table, roles: RoleMapping, is_explicit: bool) -> None:
    """Join an order column that lacks dates to a date column, or replace it with row numbers.

    If `is_explicit`, the user named the column: a time of day is then accepted as it is, and
    truncated timestamps are an error.
    """
    if len(roles.columns.get("order", ())) != 1:
        return
    [column] = roles.columns["order"]
    values = table.sample(column)
    if values.dtype.is_numeric() or values.dtype in (pl.Datetime, pl.Date):
        return
    sample = normalize_text(values).drop_nulls()
    is_rounded = is_majority_match(sample, ROUNDED_NUMBER_PATTERN) and sample.is_duplicated().any()
    is_truncated = is_rounded or is_majority_match(sample, _TRUNCATED_TIME_PATTERN)
    if not is_truncated and (is_explicit or not is_majority_match(sample, _TIME_OF_DAY_PATTERN)):
        return

    unassigned = index_by_normalized_name(list(roles.get_unassigned_columns(table)))
    if "date" in unassigned and not is_truncated:
        roles.columns["order"] = (unassigned["date"], column)
        return
    row_number_column = _find_row_number_column(table, unassigned)
    if row_number_column is None or is_explicit:
        hint = f"Give {format_option('order', column)} if all are on one day"
        raise InputError(
            f"{table.locations.source}: the column {quote_text(column)} holds partial times such "
            f"as {sample[0]}, which cannot order attempts across days. "
            f"{'Export it again' if is_truncated else hint}, name another column with "
            f"{format_option('order')}, or give {format_option('order', 'none')} if the rows are "
            "in order."
        )
    roles.columns["order"] = (row_number_column,)
    roles.notes.append(ReadNote(NoteCode.ORDER_TRUNCATED, {"column": column, "example": sample[0]}))


def _find_row_number_column(table: Table, columns_by_key: dict[str, str]) -> str | None:
    for key in formats.ROW_NUMBER_NAMES:
        column = columns_by_key.get(key)
        if column is not None and is_majority_match(_sample_text(table, column), r"^\d+$"):
            return column
    return None


def _find_start_end_columns(table: Table) -> tuple[str, str] | None:
    """Return the start and end time columns, if there is exactly one of each."""
    keys = {column: normalize_column_name(column) for column in table.columns}
    start_columns = [column for column, key in keys.items() if key in formats.START_TIME_NAMES]
    end_columns = [
        column
        for column, key in keys.items()
        # A column such as `completed` may be a yes/no flag.
        if key in formats.END_TIME_NAMES
        and not is_majority_match(_sample_text(table, column), _FLAG_PATTERN)
    ]
    if len(start_columns) != 1 or len(end_columns) != 1:
        return None
    if is_majority_match(_sample_text(table, end_columns[0]), _TRUNCATED_TIME_PATTERN):
        return None
    return start_columns[0], end_columns[0]
