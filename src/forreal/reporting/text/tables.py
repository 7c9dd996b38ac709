"""A frame as a short table of plain text."""

import polars as pl
from rich.cells import cell_len

from forreal._utils.formatting import escape_control_characters, format_cell, truncate_middle

MAX_ROWS = 25
MAX_CELL_LENGTH = 60


def format_table(frame: pl.DataFrame) -> str:
    """Format the first MAX_ROWS rows of `frame` as aligned columns under a header."""
    if frame.is_empty():
        return ""
    columns = [_format_column(column) for column in frame.head(MAX_ROWS)]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if frame.height > MAX_ROWS:
        lines.append(f"… and {frame.height - MAX_ROWS:,} more rows. Save the result to see all.")
    return "\n".join(lines)


def _format_column(column: pl.Series) -> list[str]:
    """Return the header and the cells, padded to one display width. Numbers align right."""
    texts = [column.name, *map(format_cell, column.to_list())]
    cells = [truncate_middle(escape_control_characters(text), MAX_CELL_LENGTH) for text in texts]
    width = max(map(cell_len, cells))
    if column.dtype.is_numeric():
        return [" " * (width - cell_len(cell)) + cell for cell in cells]
    return [cell + " " * (width - cell_len(cell)) for cell in cells]
