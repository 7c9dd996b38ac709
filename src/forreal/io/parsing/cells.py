"""Normalization of cell text, and parsing of ids."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from forreal._utils.arrays import Bools, Ints
from forreal.data.ids import Ids, as_text, factorize_series
from forreal.io.formats import SKILL_SEPARATOR

# The scientific notation in which a spreadsheet saves a number of 12 digits or more.
ROUNDED_NUMBER_PATTERN = r"^\d([.,]\d{1,5})?E\+(1[1-9]|[2-9]\d)$"

_NULL_MARKERS = ["", ".", "-", "--", "?", "na", "n/a", "nan", "nat", "<na>", "null", "none", "\\n"]
_SPREADSHEET_ERROR_PATTERN = r"^#(n/a|div/0!|value!|ref!|num!|name\?|null!)$"


def parse_ids(values: pl.Series, null_marker: str | None = None) -> Ids:
    """Encode a column as ids, after `normalize_ids`."""
    unique_values, expand_to_rows = factorize_series(values)
    names = as_text(unique_values)
    if not values.dtype.is_numeric():
        names = normalize_ids(names, null_marker)
    return Ids.from_names(names, expand_to_rows)


def normalize_ids(names: pl.Series, null_marker: str | None = None) -> pl.Series:
    """Strip whitespace and apply Unicode NFC. Only "" and `null_marker` become null, not `NA`."""
    names = _normalize_unicode(names.str.strip_chars(), "NFC")
    for marker in {"", null_marker or ""}:
        if (is_null := names == marker).any():
            names = names.set(is_null.fill_null(False), None)
    return names


def normalize_text(values: pl.Series) -> pl.Series:
    """Convert non-id cells to stripped NFKC text, with null for `NA`, `#DIV/0!` and the like."""
    text = _normalize_unicode(as_text(values), "NFKC").str.strip_chars()
    lowercase = text.str.to_lowercase()
    is_null = lowercase.is_in(_NULL_MARKERS) | lowercase.str.contains(_SPREADSHEET_ERROR_PATTERN)
    return text.set(is_null.fill_null(False), None)


def combine_columns(columns: Sequence[pl.Series], role: str) -> pl.Series:
    """Join, row by row, the columns that fill one `role`, such as a problem and its step."""
    if len(columns) == 1:
        return columns[0]
    texts = [normalize_ids(as_text(column)) for column in columns]
    if role == "order":
        # Excel pads a time of day with its epoch date, and a date with midnight.
        texts = [text.str.replace(r"^1899-12-3[01] | 00:00:00(\.0+)?$", "") for text in texts]
    separator = {"skill": SKILL_SEPARATOR, "order": " "}.get(role, " / ")
    combined = pl.concat_str(map(pl.lit, texts), separator=separator, ignore_nulls=True)
    return pl.select(combined).to_series()


def split_skills(cells: pl.Series, null_marker: str | None = None) -> tuple[pl.Series, Ints]:
    """Explode cells such as `a~~b`. Return the skills, sorted per cell, and their cell indices."""
    cell, skill = pl.col("cell"), pl.col("skill")
    frame = pl.DataFrame({"skill": cells.str.split(SKILL_SEPARATOR)}).with_row_index("cell")
    frame = frame.explode("skill")
    frame = frame.with_columns(skill=normalize_ids(frame["skill"], null_marker))
    frame = frame.unique().sort(cell, skill)
    frame = frame.filter(skill.is_not_null() | (pl.len().over(cell) == 1))
    return frame["skill"], frame["cell"].to_numpy()


def is_blank(values: pl.Series) -> Bools:
    return (as_text(values).str.strip_chars().fill_null("") == "").to_numpy()


def is_majority_match(sample: pl.Series, pattern: str) -> bool:
    """Return whether more than half of `sample` matches `pattern`."""
    return 2 * sample.str.contains(pattern).sum() > len(sample)


def _normalize_unicode(text: pl.Series, form: Literal["NFC", "NFKC"]) -> pl.Series:
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize(form)
