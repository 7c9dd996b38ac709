"""Adapters from pandas, polars and Arrow frames to `Table`. The frame is never modified."""

import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from forreal._utils import limits
from forreal._utils.quoting import summarize_exception
from forreal.data.ids import format_id
from forreal.errors import InputError
from forreal.io.formats import SKILL_SEPARATOR
from forreal.io.table import SAMPLE_ROW_COUNT, SourceLocations, Table

_SOURCE_NAME = "The frame"


def read_frame_table(frame: Any) -> Table:
    pandas = sys.modules.get("pandas")  # optional, and already imported if `frame` is from it
    if pandas is not None and isinstance(frame, pandas.DataFrame):
        table: Table = _PandasTable(frame)
    else:
        frame = _to_polars_frame(frame)
        table = Table(frame.columns, SourceLocations(_SOURCE_NAME), frame.lazy())
    limits.ROWS.check(len(frame), f"{_SOURCE_NAME} has", "Save it as a directory of Parquet files.")
    return table


def _to_polars_frame(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if isinstance(frame, pl.DataFrame):
        return frame
    if not (isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__")):
        raise InputError(
            f"A log cannot be read from a {type(frame).__name__}. "
            "Give a path, a list of paths, or a pandas, polars or Arrow frame."
        )
    try:
        return pl.DataFrame(frame, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(
            f"{_SOURCE_NAME} is not a table ({summarize_exception(error)}). "
            "Give columns of equal length."
        ) from error


class _PandasTable(Table):
    """Converts only the columns in use, so that the others may be of unsupported types."""

    def __init__(self, frame: Any) -> None:
        header = [str(name) for name in frame.columns]
        # An index level is a column if it has a new name, or is unnamed text, as in a gradebook.
        level_names = {
            level: "" if name is None else str(name)
            for level, name in enumerate(frame.index.names)
            if (frame.index.dtype.kind == "O" if name is None else str(name) not in header)
        }
        super().__init__(
            [*level_names.values(), *header], SourceLocations(_SOURCE_NAME), pl.LazyFrame()
        )
        self._frame = frame
        self._index_levels = list(level_names)

    def fetch(self, names: Sequence[str], id_columns: Collection[str] = ()) -> list[pl.Series]:
        return [_to_polars_series(self._get_column(name)) for name in names]

    def sample(self, name: str) -> pl.Series:
        return _to_polars_series(self._get_column(name).iloc[:SAMPLE_ROW_COUNT])

    def _get_column(self, name: str) -> Any:
        index, level_count = self.column_indices[name], len(self._index_levels)
        if index < level_count:
            return self._frame.index.get_level_values(self._index_levels[index]).to_series()
        return self._frame.iloc[:, index - level_count]


def _to_polars_series(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if column.dtype != object and not column.dtype.name.startswith(("period", "interval")):
        try:
            return pl.Series(column.rename("cells"))
        except (ImportError, TypeError, ValueError, pl.exceptions.PolarsError):
            pass  # pyarrow is not installed, or does not support the dtype
    cells = column.to_numpy(object).tolist()
    try:
        return pl.Series(cells, dtype=pl.String)
    except (TypeError, ValueError):
        texts = [
            None if is_null else _format_cell(cell)
            for cell, is_null in zip(cells, column.isna(), strict=True)
        ]
        return pl.Series(texts, dtype=pl.String)


def _format_cell(cell: object) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return SKILL_SEPARATOR.join(map(_format_cell, cell))
    return format_id(cell)
