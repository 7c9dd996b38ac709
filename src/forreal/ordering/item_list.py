"""Reading the list of items that a course serves, in its base order."""

import os
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

import polars as pl

from forreal._utils import limits
from forreal._utils.formatting import format_list
from forreal._utils.quoting import quote_text
from forreal.data.ids import as_text, format_id
from forreal.errors import InputError, format_option
from forreal.io.formats import COMMON_NAMES, normalize_column_name
from forreal.io.options import ReadOptions
from forreal.io.parsing import cells
from forreal.io.readers.files import read_file_table
from forreal.io.readers.frames import read_frame_table
from forreal.io.table import EmptyLogError, Table

# A list of ids, or the path or frame of a table with a column of ids.
ItemSource = Any

_GENERIC_HEADERS = ("id", "name", "title")


def read_item_ids(
    source: ItemSource, log_column: str | None = None, logged_ids: pl.Series | None = None
) -> pl.Series:
    """Return the distinct item ids of `source`, in order of first occurrence.

    `log_column` is the name of the log's item column, and `logged_ids` holds the log's item ids.
    They help to find the item column of a table, and to detect a file without a header.
    """
    if isinstance(source, str | os.PathLike):
        values = _select_item_column(_read_item_file(os.fspath(source)), log_column, logged_ids)
    elif isinstance(source, Mapping) or hasattr(source, "columns"):
        values = _select_item_column(read_frame_table(source), log_column, logged_ids)
    elif isinstance(source, Iterable) and not isinstance(source, Set):
        texts = [None if value is None else normalize_id(value) for value in source]
        values = pl.Series(texts, dtype=pl.String)
    else:
        raise InputError(
            f"{format_option('items')} must be a list of ids in the base order, a frame or a "
            f"path, not {type(source).__name__}."
        )
    ids = cells.parse_ids(values).to_series().drop_nulls().unique(maintain_order=True)
    if ids.is_empty():
        raise InputError("The list of items is empty. Give one id per row, under the header item.")
    limits.ITEMS.check(len(ids), "The list has", "Serve one course at a time.")
    return ids


def normalize_id(value: object) -> str:
    """Return an id as a log stores it, so that 7, 7.0 and "7" are equal."""
    return format_id(value).strip()


def _read_item_file(path: str) -> Table:
    try:
        return read_file_table(path, Path(path).stem, ReadOptions(format="table"))
    except EmptyLogError:
        raise InputError(
            f"{path} lists no items. Give one id per row, under the header item."
        ) from None


def _select_item_column(
    table: Table, log_column: str | None, logged_ids: pl.Series | None
) -> pl.Series:
    headers_by_priority = [
        {normalize_column_name(log_column or "item")},
        {"item"},
        COMMON_NAMES["item"],
        *({header} for header in _GENERIC_HEADERS),
    ]
    for headers in headers_by_priority:
        matches = [name for name in table.columns if normalize_column_name(name) in headers]
        if len(matches) == 1:
            return table.fetch(matches)[0]
        if matches:
            break
    # In a one-column file without a header, the reader took the first id for the header.
    header = table.columns[0]
    is_header_an_id = any(map(str.isdigit, header)) or (
        logged_ids is not None and header in logged_ids
    )
    if len(table.columns) == 1 and is_header_an_id and table.locations.first_row_number > 1:
        return pl.Series([header]).append(as_text(table.fetch([header])[0]))
    raise InputError(
        f"{table.locations.source}: cannot determine which column holds the items; the first row "
        f"has {format_list(map(quote_text, table.columns), 6)}. Give that column the header item."
    )
