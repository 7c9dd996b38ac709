"""Locating the header among a file's first rows, which may include titles and export metadata."""

import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from forreal.io.formats import COMMON_NAMES, FALLBACK_NAMES, FORMATS, ROLES, normalize_column_name
from forreal.io.options import ReadOptions
from forreal.io.table import SAMPLE_ROW_COUNT

MAX_HEADER_SEARCH_ROWS = 60

Row = Sequence[str]

_STUDENT_NAMES = COMMON_NAMES["student"] | set(FALLBACK_NAMES["student"])
_KNOWN_NAMES = frozenset().union(
    map(normalize_column_name, ROLES),
    *COMMON_NAMES.values(),
    *FALLBACK_NAMES.values(),
    *(map(normalize_column_name, format.required_columns) for format in FORMATS),
)


class HeaderCandidate(NamedTuple):
    row_index: int
    width: int  # the number of non-empty cells


def decode_first_lines(text: bytes) -> list[str]:
    """Return enough lines of UTF-8 `text` to find the header and sample the rows below it."""
    lines = islice(io.BytesIO(text), MAX_HEADER_SEARCH_ROWS + SAMPLE_ROW_COUNT)
    return [line.decode(errors="replace").rstrip("\r\n") for line in lines]


def find_header_by_names(rows: Sequence[Row], options: ReadOptions) -> HeaderCandidate | None:
    """Of the rows that name a student column, return the one with the most known column names."""
    known_names = _KNOWN_NAMES | {
        normalize_column_name(name) for role in ROLES if (name := getattr(options, role))
    }
    student_names = {normalize_column_name(options.student)} if options.student else _STUDENT_NAMES
    modal_width = _compute_modal_width(rows)
    best, best_score = None, 0
    for index, row in enumerate(rows):
        names = {normalize_column_name(cell) for cell in row}
        width = _count_non_empty(row)
        if names.isdisjoint(student_names) or 2 * width < modal_width or _is_data_row(rows, index):
            continue
        if (score := len(names & known_names)) > best_score:
            best, best_score = HeaderCandidate(index, width), score
    return best


def find_header_by_width(rows: Sequence[Row]) -> HeaderCandidate:
    """Return the first row that is about as wide as most rows, with that modal width."""
    modal_width = _compute_modal_width(rows)
    # The header cell above a column of row labels may be empty.
    min_width = max(modal_width - 1, min(modal_width, 2))
    indices = (index for index, row in enumerate(rows) if _count_non_empty(row) >= min_width)
    return HeaderCandidate(next(indices, 0), modal_width)


def _count_non_empty(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _compute_modal_width(rows: Sequence[Row]) -> int:
    width_counts = Counter(width for row in rows if (width := _count_non_empty(row)))
    return max(width_counts, key=lambda width: (width_counts[width], width), default=0)


def _is_data_row(rows: Sequence[Row], index: int) -> bool:
    """A row that has a number and follows an equally wide row is data, even with a `student`."""
    has_number = any(normalize_column_name(cell).isdigit() for cell in rows[index])
    return (
        index > 0
        and has_number
        and _count_non_empty(rows[index - 1]) >= _count_non_empty(rows[index])
    )
