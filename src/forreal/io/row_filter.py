"""Deciding which rows of a table are attempts."""

import re
from itertools import takewhile

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools
from forreal.data.ids import MISSING, as_text
from forreal.data.read_report import IssueCode, NoteCode, ReadNote, RowIssue
from forreal.io.conditions import Condition, evaluate_conditions
from forreal.io.formats import SUMMARY_ROW_PATTERN, RowRule
from forreal.io.parsing import cells
from forreal.io.roles.mapping import RoleMapping
from forreal.io.table import SourceLocations

_MAX_FOOTER_ROWS = 5
_FOOTER_SEARCH_ROWS = 1000  # includes empty rows at the end of a sheet
_MAX_NOTED_VALUES = 100


class RowFilter:
    """Maintains a mask of retained rows, and counts each dropped row under its first issue."""

    def __init__(
        self, locations: SourceLocations, columns: dict[str, pl.Series], roles: RoleMapping
    ) -> None:
        self._locations = locations
        self._columns = columns
        self._roles = roles
        [self._student_column] = roles.columns["student"]
        self._other_columns = {
            name: values for name, values in columns.items() if name != self._student_column
        }
        self.students = cells.parse_ids(columns[self._student_column], roles.format.null_marker)
        self.mask = np.ones(len(self.students.codes), np.bool_)
        self.rows_read = len(self.mask)  # empty rows are subtracted when they are found
        self.dropped: list[RowIssue] = []
        self.notes: list[ReadNote] = []

    def drop_non_attempts(self) -> None:
        """Drop empty rows, rows with no student, repeated headers, titles and totals."""
        has_no_student = self.students.codes == MISSING
        if has_no_student.any():
            empty_rows = np.flatnonzero(has_no_student)
            for values in self._other_columns.values():
                empty_rows = empty_rows[cells.is_blank(values.gather(empty_rows))]
            self.mask[empty_rows] = False
            self.rows_read -= len(empty_rows)
            self._drop_rows(IssueCode.NO_STUDENT, has_no_student)
        if non_data_rows := [*self._find_repeated_headers(), *self._find_annotation_rows()]:
            is_non_data = np.zeros(len(self.mask), np.bool_)
            is_non_data[non_data_rows] = True
            self._drop_rows(IssueCode.TITLE_TOTAL_OR_HEADER, is_non_data)

    def apply_conditions(self, names: tuple[str, ...], conditions: list[Condition]) -> None:
        """Filter on the joined columns `names`. A cell of several skills passes if any does."""
        is_skill = names == self._roles.columns.get("skill")
        columns = [self._columns[name] for name in names]
        ids = cells.parse_ids(cells.combine_columns(columns, "skill" if is_skill else ""))
        unique_cells = _append_empty_name(ids.names)
        if is_skill:
            values, cell_indices = cells.split_skills(unique_cells)
        else:
            values, cell_indices = unique_cells, np.arange(len(unique_cells))
        is_match = np.zeros(len(unique_cells), np.bool_)
        is_match[cell_indices[evaluate_conditions(values.fill_null(""), conditions)]] = True
        self._drop_rows(IssueCode.EXCLUDED_BY_WHERE, ~is_match[ids.codes])
        # The note lists the column's values, which must not disclose student ids.
        if not self.mask.any() and names != (self._student_column,):
            column_values = ids.names.head(_MAX_NOTED_VALUES).to_list()
            note_values = {"column": names[0], "column_values": column_values}
            self.notes.append(ReadNote(NoteCode.WHERE_MATCHED_NOTHING, note_values))

    def apply_rule(self, name: str, rule: RowRule) -> None:
        """Apply a format's `rule` to the column `name`."""
        ids = cells.parse_ids(self._columns[name], self._roles.format.null_marker)
        unique_cells = _append_empty_name(ids.names.str.to_lowercase().str.strip_suffix(".0"))
        present_values = [value for value in rule.values if value in unique_cells]
        if rule.action == "keep":
            is_dropped = ~unique_cells.is_in(present_values[:1])
        else:
            is_dropped = unique_cells.is_in(present_values)
        self._drop_rows(rule.issue_code, is_dropped.to_numpy()[ids.codes])

    def _drop_rows(self, code: IssueCode, is_dropped: Bools) -> None:
        self.dropped += self._locations.build_issues(code, is_dropped & self.mask)
        self.mask &= ~is_dropped

    def _find_repeated_headers(self) -> list[int]:
        """Find the copies of the header that concatenating files leaves among the rows."""
        is_header = self.students.names.str.strip_prefix("\ufeff") == self._student_column
        if not (self._other_columns and is_header.any()):
            return []
        rows = np.flatnonzero(self.students.to_row_mask(is_header))
        for name, values in self._other_columns.items():
            rows = rows[as_text(values.gather(rows)).str.strip_chars().eq_missing(name).to_numpy()]
        return list(rows.tolist())

    def _find_annotation_rows(self) -> list[int]:
        """Find a row of units before the attempts, and totals and footnotes after them."""
        start = max(len(self.mask) - _FOOTER_SEARCH_ROWS, 0)
        last_rows = (np.flatnonzero(self.mask[start:]) + start)[::-1][:_MAX_FOOTER_ROWS].tolist()
        first_rows = np.flatnonzero(self.mask[:1]).tolist()
        return [
            *filter(self._is_annotation, first_rows),
            *takewhile(self._is_annotation, last_rows),
        ]

    def _is_annotation(self, row: int) -> bool:
        """Return whether the row's student is unique, and is a total's label or has no data."""
        codes, role_columns = self.students.codes, self._roles.columns
        if np.count_nonzero(codes == codes[row]) > 1:
            return False
        if re.match(SUMMARY_ROW_PATTERN, self.students.names[int(codes[row])]):
            return True
        if "order" in role_columns and "correct" in role_columns:
            data_columns = {*role_columns["order"], *role_columns["correct"]}
        else:
            data_columns = set(self._other_columns)
        return len(data_columns) > 1 and all(
            cells.normalize_text(self._columns[name].slice(row, 1)).has_nulls()
            for name in data_columns
        )


def _append_empty_name(names: pl.Series) -> pl.Series:
    """Append "", so that the code MISSING (-1) indexes the empty cell."""
    return pl.concat([names, pl.Series([""])])
