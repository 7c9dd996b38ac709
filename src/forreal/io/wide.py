"""Unpivoting a gradebook, with one row per student and one column per item, to long format."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from forreal._utils import limits
from forreal._utils.arrays import Bools
from forreal._utils.quoting import quote_text
from forreal.data.ids import Ids, as_text
from forreal.data.read_report import WIDE_FORMAT, IssueCode, NoteCode, ReadNote
from forreal.errors import InputError, format_option
from forreal.io import formats
from forreal.io.conditions import Condition
from forreal.io.formats import normalize_column_name
from forreal.io.options import ReadOptions
from forreal.io.parsing.answers import is_score
from forreal.io.parsing.cells import normalize_ids, normalize_text
from forreal.io.roles.lookup import find_column
from forreal.io.roles.mapping import NO_COLUMN
from forreal.io.table import EmptyLogError, Table

_ROW_LEVEL_ROLES = ("skill", "order", "group")  # their value applies to every cell of a row
_FALLBACK_STUDENT_NAMES = (
    *formats.FALLBACK_NAMES["student"],
    *("id", "emailaddress", "name", "fullname", "unnamed0"),
)
_FIRST_NAME_KEYS = ("firstname", "givenname", "forename")
_LAST_NAME_KEYS = ("lastname", "surname", "familyname")
_PERSONAL_NAME_KEYS = ("name", "fullname", "studentname", *_FIRST_NAME_KEYS, *_LAST_NAME_KEYS)
_NON_ITEM_NAMES = formats.COMMON_NAMES["student"].union(
    _FALLBACK_STUDENT_NAMES, formats.STUDENT_ATTRIBUTE_NAMES
)
_NUMERIC_METADATA_NAMES = formats.AGGREGATE_NAMES.union(formats.ROW_NUMBER_NAMES)


class _CellGrid:
    """All cells of a table, dictionary-encoded so that each unique value is parsed once."""

    def __init__(self, table: Table) -> None:
        columns = table.fetch(table.columns)
        self.row_count = len(columns[0])
        source = table.locations.source
        cell_count = self.row_count * len(columns)
        limits.ROWS.check(cell_count, f"{source} would make", "Split it by item.")
        if self.row_count == 0:
            raise EmptyLogError(f"{source} has a header but no rows. Export the log again.")
        self.columns = dict(zip(table.columns, columns, strict=True))
        self.cells = Ids.from_series(pl.concat(map(as_text, columns)))  # in column-major order
        self.unique_values = normalize_text(self.cells.names)
        is_marker = self.unique_values.str.to_lowercase().is_in(formats.NOT_ATTEMPTED_MARKERS)
        self.has_value = self.to_cell_mask(~is_marker)

    def to_cell_mask(self, value_mask: pl.Series) -> Bools:
        """Expand a mask over `unique_values` to shape (column_count, row_count)."""
        return self.cells.to_row_mask(value_mask.fill_null(False)).reshape(-1, self.row_count)


def unpivot_gradebook(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """Return a table with one row per non-empty item cell, and the options for reading it.

    Cells are answers, or solving times if `options.time_unit` is set. Each student's items are
    ordered from left to right.
    """
    grid = _CellGrid(table)
    value_role = "correct" if options.time_unit is None else "seconds"
    generated_columns = ("student", "item", value_role)
    student_columns = _find_student_columns(table, grid, options)
    extra_columns = _find_extra_columns(table, options, generated_columns)
    is_unassigned = np.array(
        [name not in student_columns and name not in extra_columns for name in table.columns]
    )
    is_item = is_unassigned & _detect_item_columns(table.header, grid, value_role)
    if not is_item.any():
        raise InputError(
            f"{table.locations.source}: no column holds an item's right and wrong answers or "
            f"scores. Mark the answers first, or omit {format_option('layout', 'wide')}."
        )
    students = _build_student_ids(grid, student_columns)
    is_summary = _is_summary_row(students).to_numpy()
    if options.student is None:
        _reject_duplicate_names(table, student_columns, students)

    rows, columns = np.nonzero((grid.has_value & is_item[:, None] & ~is_summary).T)
    column_names = pl.Series(table.columns)
    items = column_names.cast(pl.Enum(column_names)).gather(columns)
    long_columns = [
        students.gather(rows),
        items,
        grid.cells[columns * grid.row_count + rows].to_series(),
        *(grid.columns[name].gather(rows) for name in extra_columns),
    ]
    long_table = Table(
        [*generated_columns, *extra_columns],
        replace(table.locations.take(rows), columns=items),
        pl.LazyFrame({str(index): column for index, column in enumerate(long_columns)}),
    )
    long_table.format = WIDE_FORMAT
    long_table.uses_semicolons = table.uses_semicolons
    long_table.dropped = table.locations.build_issues(IssueCode.TITLE_TOTAL_OR_HEADER, is_summary)
    long_table.notes = [
        *table.notes,
        ReadNote(NoteCode.WIDE_STUDENT_COLUMNS, {"columns": student_columns}),
    ]
    is_ignored = is_unassigned & ~is_item & grid.has_value.any(axis=1)
    if ignored := column_names.filter(is_ignored).to_list():
        long_table.notes.append(ReadNote(NoteCode.WIDE_IGNORED_COLUMNS, {"columns": ignored}))
    # Disable inference, so that a column retained for `where` or `by` is given no role.
    row_roles: dict[str, Any] = {
        role: getattr(options, role) or NO_COLUMN for role in _ROW_LEVEL_ROLES
    }
    return long_table, replace(options, student="student", item="item", **row_roles)


def _find_extra_columns(
    table: Table, options: ReadOptions, generated_columns: tuple[str, ...]
) -> list[str]:
    """Return the columns that `options` refer to, which are repeated for each cell of a row."""
    option_names = {Condition.from_text(text).column: "where" for text in options.where}
    option_names |= {getattr(options, name): name for name in ("by", *_ROW_LEVEL_ROLES)}
    columns = (
        find_column(table, name, option_name)
        for name, option_name in option_names.items()
        if name not in (None, NO_COLUMN, *generated_columns)
    )
    return [column for column in dict.fromkeys(columns) if column not in generated_columns]


def _find_student_columns(table: Table, grid: _CellGrid, options: ReadOptions) -> list[str]:
    """Return the id column, or the first and last name columns, or none to number the rows."""
    if options.student == NO_COLUMN:
        return []
    if options.student is not None:
        return [find_column(table, options.student, "student")]

    def has_duplicates(column: str) -> bool:
        return grid.columns[column].drop_nulls().is_duplicated().any()

    keys = {column: normalize_column_name(column) for column in table.columns}
    candidates = [column for column in keys if keys[column] in formats.COMMON_NAMES["student"]]
    for name in _FALLBACK_STUDENT_NAMES:
        candidates += [column for column in keys if keys[column] == name]
    if candidates:
        # Two students may share a name, so prefer the first column whose values are unique.
        return [min(candidates, key=has_duplicates)]
    first_names = [column for column in keys if keys[column] in _FIRST_NAME_KEYS]
    last_names = [column for column in keys if keys[column] in _LAST_NAME_KEYS]
    if first_names and last_names:
        return [first_names[0], last_names[0]]

    first_column = table.columns[0]
    values = grid.columns[first_column].drop_nulls()
    has_scores = 2 * is_score(values).sum() > len(values)
    has_fractions = as_text(values).str.contains(r"[.,]\d*[1-9]").any()
    is_item = first_column and has_scores and (has_duplicates(first_column) or has_fractions)
    return [] if is_item else [first_column]


def _build_student_ids(grid: _CellGrid, student_columns: list[str]) -> pl.Series:
    if not student_columns:
        return pl.Series(np.arange(1, grid.row_count + 1))
    if len(student_columns) == 1:
        return grid.columns[student_columns[0]]
    first_name, last_name = (as_text(grid.columns[name]).fill_null("") for name in student_columns)
    return first_name + " " + last_name


def _is_summary_row(students: pl.Series) -> pl.Series:
    labels = as_text(students).str.strip_chars()
    return labels.str.contains(formats.SUMMARY_ROW_PATTERN).fill_null(False)


def _reject_duplicate_names(table: Table, student_columns: list[str], students: pl.Series) -> None:
    """Raise if a personal name repeats: unlike a repeated id, it may be two students."""
    if not student_columns or normalize_column_name(student_columns[0]) not in _PERSONAL_NAME_KEYS:
        return
    names = normalize_ids(as_text(students)).filter(~_is_summary_row(students)).drop_nulls()
    if len(duplicates := names.filter(names.is_duplicated())):
        raise InputError(
            f"{table.locations.source}: the name {quote_text(duplicates[0])} is on more than one "
            f"row. Give {format_option('student', NO_COLUMN)} if each row is another student, or "
            f"else name the column that identifies students with {format_option('student')}."
        )


def _detect_item_columns(header: list[str], grid: _CellGrid, value_role: str) -> Bools:
    """Mask the columns that hold mostly scores or times, and are not named as something else."""
    is_valid_value = is_score(grid.unique_values)
    if value_role == "seconds":
        is_valid_value |= grid.unique_values.str.contains(r"^(1899-12-3[01] )?\d+:\d\d")
    is_binary_value = grid.unique_values.is_in(["0", "1", "0.0", "1.0"])
    value_counts = grid.has_value.sum(axis=1)
    is_mostly_valid = 2 * grid.to_cell_mask(is_valid_value).sum(axis=1) > value_counts
    is_binary = grid.to_cell_mask(is_binary_value).sum(axis=1) == value_counts
    is_metadata = np.array(
        [normalize_column_name(name) in _NUMERIC_METADATA_NAMES for name in header]
    )
    is_excluded = np.array([_is_non_item_name(name) for name in header])
    return np.asarray(is_mostly_valid & (is_binary | ~is_metadata) & ~is_excluded)


def _is_non_item_name(name: str) -> bool:
    return (
        not name
        or normalize_column_name(name) in _NON_ITEM_NAMES
        or re.search(formats.SUMMARY_COLUMN_PATTERN, name) is not None
    )
