"""Writing a table in the format that a file extension selects."""

import gzip
import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from forreal._utils import files
from forreal._utils.formatting import format_list
from forreal.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx", ".jsonl", ".jsonl.gz")

# Excel's limits. The header takes one more row.
_MAX_SHEET_ROWS = 1_048_575
_MAX_CELL_LENGTH = 32_767


def save_table(frame: pl.DataFrame, path: files.PathLike, inputs: Iterable[Path] = ()) -> Path:
    """Write `frame` atomically to `path`, which must not be one of `inputs`."""
    file_name = Path(path).name.lower()
    if not file_name.endswith(TABLE_SUFFIXES):
        allowed = format_list(TABLE_SUFFIXES, conjunction="or")
        raise InputError(f"Cannot write {path}: its name must end in {allowed}.")
    with files.atomic_write(path, inputs) as temporary_path:
        write_table(frame, temporary_path, file_name)
    return Path(path)


def write_table(frame: pl.DataFrame, temporary_path: Path, file_name: str) -> None:
    """Write `frame` to `temporary_path`, in the format that the lower-case `file_name` ends in."""
    frame = frame.with_columns(column.fill_nan(None) for column in frame if column.dtype.is_float())
    if file_name.endswith(".parquet"):
        frame.write_parquet(temporary_path)
    elif file_name.endswith(".xlsx"):
        _write_workbook(_flatten_columns(frame), temporary_path, file_name)
    elif file_name.endswith(".gz"):
        # Omitting the name and time from the gzip header makes the output reproducible.
        with (
            temporary_path.open("wb") as file,
            gzip.GzipFile("", "wb", 3, file, mtime=0) as compressed,
        ):
            _write_text(frame, cast(IO[bytes], compressed), file_name.removesuffix(".gz"))
    else:
        with temporary_path.open("wb") as file:
            _write_text(frame, file, file_name)


def _write_text(frame: pl.DataFrame, file: IO[bytes], file_name: str) -> None:
    if file_name.endswith(".jsonl"):
        frame.write_ndjson(file)
    else:
        _flatten_columns(frame).write_csv(
            file, separator="\t" if file_name.endswith(".tsv") else ","
        )


def _flatten_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert list and struct columns to text, since a CSV or Excel cell cannot hold them."""
    return frame.with_columns(
        pl.Series(column.name, map(_format_nested_value, column.to_list()), pl.String)
        for column in frame
        if column.dtype.is_nested()
    )


def _format_nested_value(value: Any) -> str | None:
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return None if value is None else json.dumps(value, ensure_ascii=False, default=str)


def _write_workbook(frame: pl.DataFrame, temporary_path: Path, file_name: str) -> None:
    import xlsxwriter

    text_columns = (column for column in frame if column.dtype == pl.String)
    has_long_cell = any(
        (column.str.len_chars() > _MAX_CELL_LENGTH).any() for column in text_columns
    )
    if frame.height > _MAX_SHEET_ROWS or has_long_cell:
        raise InputError(
            f"Cannot write {file_name}: a sheet holds {_MAX_SHEET_ROWS:,} rows and a cell "
            f"{_MAX_CELL_LENGTH:,} characters, and this table needs more. Use .csv or .parquet."
        )
    workbook_options = {
        "constant_memory": True,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with xlsxwriter.Workbook(temporary_path, workbook_options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(chain([frame.columns], frame.iter_rows())):
            for column, cell in enumerate(cells):
                # `write` would turn some strings into formulas or hyperlinks.
                write = sheet.write_string if isinstance(cell, str) else sheet.write
                write(row, column, cell)
