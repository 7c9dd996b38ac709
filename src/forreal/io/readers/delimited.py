"""The reader of delimited text with a header, such as CSV and TSV."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from forreal._utils.quoting import summarize_exception
from forreal.errors import InputError
from forreal.io.options import ReadOptions
from forreal.io.readers.header import (
    MAX_HEADER_SEARCH_ROWS,
    decode_first_lines,
    find_header_by_names,
    find_header_by_width,
)
from forreal.io.readers.source import FileSource
from forreal.io.table import SAMPLE_ROW_COUNT, SourceLocations, StreamedTable, Table

_DELIMITERS = ",\t;|"
_BATCH_ROW_COUNT = 100_000


class DelimitedReader:
    """The fallback for any text."""

    is_text = True

    def can_read(self, head: bytes, options: ReadOptions) -> bool:
        return True

    def read_table(self, source: FileSource, options: ReadOptions) -> Table:
        lines = decode_first_lines(source.text)
        return _DelimitedTable(source.name, source.text, lines, _detect_header(lines, options))


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line_index: int
    line_count: int  # more than 1 if a quoted name contains a line break
    names: list[str]


def _detect_header(lines: Sequence[str], options: ReadOptions) -> _Header:
    """Choose the delimiter that gives the widest header, preferring headers with known names."""
    rows = {
        delimiter: _split_lines(lines[:MAX_HEADER_SEARCH_ROWS], delimiter)
        for delimiter in _DELIMITERS + " "
    }
    by_width = {delimiter: find_header_by_width(rows[delimiter]) for delimiter in _DELIMITERS}
    # Titles contain spaces, so a space is a candidate only if no other delimiter splits the rows.
    if any(candidate.width > 1 for candidate in by_width.values()):
        del rows[" "]
    by_names = {
        delimiter: candidate
        for delimiter in rows
        if (candidate := find_header_by_names(rows[delimiter], options))
    }
    candidates = by_names or by_width
    delimiter = max(candidates, key=lambda delimiter: candidates[delimiter].width)
    line_index = candidates[delimiter].row_index
    reader = csv.reader(
        (line + "\n" for line in lines[line_index:]), delimiter=delimiter, skipinitialspace=True
    )
    try:
        names = next(reader)
    except csv.Error:
        return _Header(delimiter, line_index, 1, rows[delimiter][line_index])
    return _Header(delimiter, line_index, reader.line_num, names)


def _split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    rows = []
    for line in lines:
        try:
            rows.append(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            rows.append(line.split(delimiter))
    return rows


class _DelimitedTable(StreamedTable):
    """Parses with polars, and falls back to the slower `csv` module, which can name a bad row."""

    def __init__(
        self, source: str, text: bytes, first_lines: Sequence[str], header: _Header
    ) -> None:
        self._text = text
        self._delimiter = header.delimiter
        self._skipped_line_count = header.line_index + header.line_count
        rows = pl.scan_csv(
            text,
            has_header=False,
            separator=header.delimiter,
            skip_lines=self._skipped_line_count,
            schema={str(index): pl.String for index in range(len(header.names))},
            missing_columns="insert",
            raise_if_empty=False,
        )
        super().__init__(header.names, SourceLocations(source, header.line_index + 2), rows)
        self.uses_semicolons = header.delimiter == ";"
        sample_lines = first_lines[self._skipped_line_count :][:SAMPLE_ROW_COUNT]
        self._sample_rows = _split_lines(sample_lines, header.delimiter)
        # Polars has no equivalent of `skipinitialspace`.
        self._has_space_padding = header.delimiter == " " or any(
            f'{header.delimiter} "' in line for line in first_lines
        )

    def fetch(self, names: Sequence[str], id_columns: Collection[str] = ()) -> list[pl.Series]:
        if not self._has_space_padding:
            # With projection pushdown, polars would not detect rows that have too many cells.
            optimizations = pl.QueryOptFlags(projection_pushdown=False)
            try:
                rows = self._select_encoded(names, id_columns)
                return rows.collect(engine="streaming", optimizations=optimizations).get_columns()
            except pl.exceptions.PolarsError:
                pass
        return self._fetch_with_csv_module(names)

    def sample(self, name: str) -> pl.Series:
        index = self.column_indices[name]
        cells = [row[index] for row in self._sample_rows if len(row) == len(self.columns)]
        return pl.Series(cells, dtype=pl.String)

    def _fetch_with_csv_module(self, names: Sequence[str]) -> list[pl.Series]:
        columns = [pl.Series(dtype=pl.String) for _ in names]
        rows = self._iter_rows()
        while batch := list(islice(rows, _BATCH_ROW_COUNT)):
            for column, name in zip(columns, names, strict=True):
                index = self.column_indices[name]
                column.append(pl.Series([row[index] or None for row in batch], dtype=pl.String))
        return columns

    def _iter_rows(self) -> Iterator[list[str]]:
        """Yield each data row, padded to the width of the header."""
        stream = io.TextIOWrapper(io.BytesIO(self._text), "utf-8", errors="replace")
        lines = islice(stream, self._skipped_line_count, None)
        if self._delimiter == "\t":
            # TSV exports do not escape quotes, and have no line breaks within cells.
            rows: Iterator[list[str]] = (
                [_remove_quotes(cell) for cell in line.rstrip("\n").split("\t")] for line in lines
            )
        else:
            rows = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        width, row_index = len(self.columns), 0
        try:
            for row in rows:
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    raise InputError(
                        f"{self.locations.format_location(row_index)}: {len(row)} cells under a "
                        f"header of {width}. Put quotes around any cell that holds "
                        f"{self._delimiter!r}."
                    )
                yield row + [""] * (width - len(row))
                row_index += 1
        except csv.Error as error:
            raise InputError(
                f"{self.locations.format_location(row_index)}: a quote is unclosed or misplaced "
                f"({summarize_exception(error)}). Close it, and double any quote inside a quoted "
                "cell."
            ) from error


def _remove_quotes(cell: str) -> str:
    cell = cell.strip(" ")
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell
