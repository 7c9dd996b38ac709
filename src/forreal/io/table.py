"""`Table`: the unparsed columns of one source, and the source location of each row."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Ints
from forreal._utils.quoting import quote_text
from forreal.data.ids import create_local_categorical
from forreal.data.read_report import IssueCode, ReadNote, RowIssue
from forreal.errors import InputError

SAMPLE_ROW_COUNT = 200  # rows examined to infer a column's type


class EmptyLogError(InputError):
    """The source is empty, or has only a header."""


class AllRowsDroppedError(InputError):
    """The source has rows, and each was dropped or excluded."""


@dataclass(frozen=True)
class SourceLocations:
    """Maps row indices to the row numbers that the user sees in the source."""

    source: str  # the display name of the file or frame
    first_row_number: int = 1  # the row number of the first data row
    offsets: Ints | None = None  # of each row from the first; None means 0, 1, 2, ...
    columns: pl.Series | None = None  # the source column of each row of an unpivoted gradebook

    def get_row_number(self, index: int) -> int:
        return self.first_row_number + int(index if self.offsets is None else self.offsets[index])

    def format_location(self, index: int, column: str | None = None) -> str:
        """Return text such as `log.csv, row 3, column 'seconds'`."""
        column = column if self.columns is None else self.columns[int(index)]
        location = f"{self.source}, row {self.get_row_number(index):,}"
        return location if column is None else f"{location}, column {quote_text(column)}"

    def take(self, rows: Ints) -> "SourceLocations":
        offsets = rows if self.offsets is None else self.offsets[rows]
        columns = None if self.columns is None else self.columns.gather(rows)
        return replace(self, offsets=offsets, columns=columns)

    def build_issues(self, code: IssueCode, mask: Bools) -> list[RowIssue]:
        """Return one issue for the rows in `mask`, or none if it is all False."""
        row_count = int(np.count_nonzero(mask))
        if row_count == 0:
            return []
        return [RowIssue(code, row_count, self.source, self.get_row_number(int(mask.argmax())))]


@dataclass(frozen=True)
class SourceColumn:
    """An unparsed column that can report the location of an invalid cell."""

    values: pl.Series
    name: str
    format_location: Callable[[int, str], str]  # from a row index and a column name

    def build_error(self, row: int, message: str) -> InputError:
        """Return the error `<location>: '<value>' <message>`."""
        value = quote_text(str(self.values[int(row)]))
        return InputError(f"{self.format_location(row, self.name)}: {value} {message}")


class Table:
    """Named columns that are loaded on demand. Every reader returns one."""

    def __init__(
        self, header: Iterable[str], locations: SourceLocations, rows: pl.LazyFrame
    ) -> None:
        self.header = [name.strip() for name in header]  # may contain duplicates
        self.columns = _deduplicate_header(self.header)
        self.column_indices = {name: index for index, name in enumerate(self.columns)}
        self.locations = locations
        self.rows = rows
        self.format: str | None = None  # set by a reader that already knows the format
        self.uses_semicolons = False  # a semicolon delimiter suggests decimal commas
        self.notes: list[ReadNote] = []
        self.dropped: list[RowIssue] = []

    def fetch(self, names: Sequence[str], id_columns: Collection[str] = ()) -> list[pl.Series]:
        """Load the columns `names`. Those in `id_columns` may be returned as categoricals."""
        return self._select(names).collect().get_columns()

    def sample(self, name: str) -> pl.Series:
        """Load the first rows of the column `name`."""
        return self._select([name]).head(SAMPLE_ROW_COUNT).collect().to_series()

    def _select(self, names: Sequence[str]) -> pl.LazyFrame:
        # Select by index, since polars treats names such as `*` and `^a$` as patterns.
        return self.rows.select(
            pl.nth(self.column_indices[name]).alias(str(index)) for index, name in enumerate(names)
        )


class StreamedTable(Table):
    """A table whose text ids are dictionary-encoded while streaming, to limit peak memory."""

    def fetch(self, names: Sequence[str], id_columns: Collection[str] = ()) -> list[pl.Series]:
        return self._select_encoded(names, id_columns).collect(engine="streaming").get_columns()

    def _select_encoded(self, names: Sequence[str], id_columns: Collection[str]) -> pl.LazyFrame:
        rows = self._select(names)
        dtypes = rows.collect_schema().dtypes()
        return rows.with_columns(
            pl.nth(index).cast(create_local_categorical())
            for index, name in enumerate(names)
            if name in id_columns and dtypes[index] == pl.String
        )


def _deduplicate_header(header: Sequence[str]) -> list[str]:
    """Rename a second `name` to `name (2)`, avoiding names that occur anywhere in `header`."""
    occurrences: Counter[str] = Counter()
    used_names, unique_names = set(header), []
    for original in header:
        occurrences[original] += 1
        name = original
        while occurrences[original] > 1 and name in used_names:
            name = f"{original} ({occurrences[original]})"
            occurrences[original] += name in used_names
        used_names.add(name)
        unique_names.append(name)
    return unique_names
