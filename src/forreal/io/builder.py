"""`LogBuilder`: the concatenated columns of all sources, while they are sorted and filtered."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Ints
from forreal.data.ids import MISSING, Ids, as_text
from forreal.data.log import DEFAULT_SKILL
from forreal.data.read_report import IssueCode, ReadNote, RowIssue
from forreal.io.extraction import ID_ROLES, ExtractedTable

Column = Any  # `Ids` or a numpy array

# Temporary columns, which are permuted and filtered with the others but are not fields of `Log`.
IS_ORDER_MISSING = "is_order_missing"
_INPUT_INDEX = "input_index"


class LogBuilder:
    """Mutable columns, keyed by the field names of `Log`.

    To limit peak memory, it moves the columns out of `tables`, and permutes them one at a time.
    """

    def __init__(self, tables: Sequence[ExtractedTable]) -> None:
        self.tables = tables
        self.dropped: list[RowIssue] = []
        self.notes: list[ReadNote] = []
        self.ignored_roles: set[str] = set()  # roles whose column proved uninformative
        self.columns: dict[str, Column] = {}
        self._row_counts = [table.row_count for table in tables]
        for role in ID_ROLES:
            if role == "skill" or any(role in table.ids for table in tables):
                self.columns[role] = self._concatenate_ids(role)
        for role, fill_value in (("correct", np.int8(MISSING)), ("log_time", np.nan)):
            if any(getattr(table, role) is not None for table in tables):
                self.columns[role] = self._concatenate_arrays(role, fill_value)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @property
    def input_indices(self) -> Ints:
        """Each row's index in the concatenated tables, before any reordering."""
        if _INPUT_INDEX not in self.columns:
            self.columns[_INPUT_INDEX] = np.arange(sum(self._row_counts), dtype=np.int32)
        return self.get_array(_INPUT_INDEX)

    def get_array(self, name: str) -> Ints:
        """Return the column `name`, or its codes if it holds ids."""
        column = self.columns[name]
        array: Ints = column.codes if isinstance(column, Ids) else column
        return array

    def ignore_role(self, role: str, note: ReadNote) -> None:
        self.ignored_roles.add(role)
        self.notes.append(note)

    def reorder_rows(self, indices: Ints) -> None:
        """Take the rows at `indices`, which must include every row at least once."""
        for name, column in self.columns.items():
            array = self.get_array(name).take(indices, mode="clip")
            self.columns[name] = Ids(array, column.names) if isinstance(column, Ids) else array
        if _INPUT_INDEX not in self.columns:
            self.columns[_INPUT_INDEX] = indices.astype(np.int32)

    def drop_rows(self, code: IssueCode, mask: Bools) -> None:
        if mask.any():
            self.dropped += self.build_issues(code, mask)
            self.columns = {name: column[~mask] for name, column in self.columns.items()}

    def build_issues(self, code: IssueCode, mask: Bools) -> list[RowIssue]:
        """Return one issue for the rows in `mask`, or none if it is all False."""
        if not mask.any():
            return []
        table, row = self._locate_row(int(self.input_indices[mask].min()))
        row_number = table.locations.get_row_number(row)
        return [RowIssue(code, int(np.count_nonzero(mask)), table.locations.source, row_number)]

    def format_location(self, input_index: int, column: str) -> str:
        table, row = self._locate_row(input_index)
        return table.locations.format_location(row, column)

    def finalize_columns(self) -> dict[str, Column]:
        """Return the columns of the `Log`.

        Arrays are made contiguous and writable, so that numba compiles one signature per kernel.
        """
        columns = {"source_row": self._compute_source_rows(), **self.columns}
        del columns[_INPUT_INDEX]
        return {
            name: column if isinstance(column, Ids) else np.require(column, None, ["C", "W"])
            for name, column in columns.items()
        }

    def _compute_source_rows(self) -> Ints:
        """Return each row's index in the concatenated sources, counting their dropped rows."""
        if all(table.source_rows is None for table in self.tables):
            return self.input_indices
        source_rows, offset = [], 0
        for table in self.tables:
            rows = np.arange(table.row_count) if table.source_rows is None else table.source_rows
            source_rows.append(offset + rows)
            offset += table.source_row_count
        return np.concatenate(source_rows).astype(np.int32)[self.input_indices]

    def _locate_row(self, input_index: int) -> tuple[ExtractedTable, int]:
        table_index = int(np.searchsorted(np.cumsum(self._row_counts), input_index, side="right"))
        return self.tables[table_index], input_index - sum(self._row_counts[:table_index])

    def _concatenate_ids(self, role: str) -> Ids:
        columns = []
        for table in self.tables:
            if role in table.ids:
                columns.append(table.ids.pop(role))
            elif role == "skill" and table.row_count:
                columns.append(Ids.from_constant(DEFAULT_SKILL, table.row_count))
            else:
                codes = np.full(table.row_count, MISSING, np.int32)
                columns.append(Ids(codes, pl.Series(dtype=pl.String)))
        return Ids.concatenate(columns)

    def _concatenate_arrays(self, role: str, fill_value: Any) -> Column:
        arrays = []
        for table in self.tables:
            values = getattr(table, role)
            arrays.append(np.full(table.row_count, fill_value) if values is None else values)
            setattr(table, role, None)
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def concatenate_series(columns: Sequence[pl.Series]) -> pl.Series:
    """Concatenate `columns`, as text if their types differ."""
    has_common_dtype = len({column.dtype for column in columns}) == 1
    return pl.concat(columns if has_common_dtype else map(as_text, columns))
