"""The reader of spreadsheet workbooks."""

import io
import re
import zipfile

import polars as pl

from forreal._utils import limits
from forreal._utils.formatting import format_list
from forreal._utils.quoting import quote_text, summarize_exception
from forreal.data.read_report import NoteCode, ReadNote
from forreal.errors import InputError, format_option
from forreal.io.options import ReadOptions
from forreal.io.readers.header import (
    MAX_HEADER_SEARCH_ROWS,
    find_header_by_names,
    find_header_by_width,
)
from forreal.io.readers.source import FileSource
from forreal.io.table import SourceLocations, Table

_ZIP_MAGIC = b"PK\x03\x04"  # xlsx
_OLE_MAGIC = b"\xd0\xcf\x11\xe0"  # xls
# Captures the column letters and the row number of a sheet's bottom-right cell.
_DIMENSION_PATTERN = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


class WorkbookReader:
    """Reads `options.sheet`, or else the only sheet that has a student column."""

    is_text = False

    def can_read(self, head: bytes, options: ReadOptions) -> bool:
        return head.startswith((_ZIP_MAGIC, _OLE_MAGIC))

    def read_table(self, source: FileSource, options: ReadOptions) -> Table:
        sheets = _load_sheets(source.name, source.read_bytes(), options.sheet)
        if not sheets:
            raise InputError(f"{source.name} is empty. Export the log again.")
        first_rows = {
            name: cells.head(MAX_HEADER_SEARCH_ROWS).fill_null("").rows()
            for name, cells in sheets.items()
        }
        headers = {
            name: header
            for name, rows in first_rows.items()
            if (header := find_header_by_names(rows, options))
        } or {name: find_header_by_width(rows) for name, rows in first_rows.items()}
        if len(headers) > 1:
            raise InputError(
                f"{source.name}: the sheets {format_list(map(quote_text, headers))} could each "
                f"hold the log. Choose one with {format_option('sheet')}."
            )
        [(sheet_name, header)] = headers.items()
        table = Table(
            first_rows[sheet_name][header.row_index],
            SourceLocations(source.name, header.row_index + 2),
            sheets[sheet_name].slice(header.row_index + 1).lazy(),
        )
        if len(sheets) > 1:
            table.notes.append(ReadNote(NoteCode.SHEET_SELECTED, {"sheet": sheet_name}))
        return table


def _load_sheets(source: str, data: bytes, sheet_name: str | None) -> dict[str, pl.DataFrame]:
    """Load the sheet `sheet_name`, or all if None, as text. Empty sheets are omitted."""
    import fastexcel

    try:
        if data.startswith(_ZIP_MAGIC):
            _check_size_limits(source, data)
        workbook = fastexcel.read_excel(data)
        if sheet_name is not None and sheet_name not in workbook.sheet_names:
            choices = format_list(map(quote_text, workbook.sheet_names), conjunction="or")
            raise InputError(
                f"{source} has no sheet {quote_text(sheet_name)}. "
                f"Give {format_option('sheet')} one of {choices}."
            )
        sheets = {
            name: workbook.load_sheet(
                name, header_row=None, skip_rows=0, dtypes="string"
            ).to_polars()
            for name in (workbook.sheet_names if sheet_name is None else [sheet_name])
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(
            f"{source} is an archive or a damaged workbook ({summarize_exception(error)}). "
            "Extract it, or save it again as .xlsx or .csv."
        ) from error
    return {name: cells for name, cells in sheets.items() if not cells.is_empty()}


def _check_size_limits(source: str, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        uncompressed_size = sum(member.file_size for member in archive.infolist())
        limits.UNPACKED_BYTES.check(uncompressed_size, f"{source} has", "Save it as Parquet.")
        # A sheet is loaded as a dense rectangle, however few of its cells are non-empty.
        for name in archive.namelist():
            with archive.open(name) as member:
                dimension = _DIMENSION_PATTERN.search(member.read(4096))
            if dimension:
                limits.SHEET_CELLS.check(
                    _parse_column_letters(dimension[1]) * int(dimension[2]),
                    f"A sheet of {source} spans",
                    "Delete the stray cells far from the table, or save it as .csv.",
                )


def _parse_column_letters(letters: bytes) -> int:
    """Convert a column reference to its number: A is 1, Z is 26, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
