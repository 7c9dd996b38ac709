"""Splitting a log by its cohort column."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from forreal._utils import limits
from forreal._utils.quoting import quote_text
from forreal.data.log import Log
from forreal.data.sorting import stable_argsort
from forreal.errors import InputError, format_option


def get_cohort_column(log: Log) -> str:
    return log.read_report.columns.get("cohort", "cohort")


def iter_cohorts(log: Log) -> Iterator[tuple[str, Log]]:
    """Yield each cohort's name and log: numeric names first, by value, then the others by name.

    Rows with no cohort are omitted.
    """
    if log.cohort is None:
        raise InputError(f"The log has no cohorts. Give {format_option('by', 'COLUMN')}.")
    column, names = quote_text(get_cohort_column(log)), log.cohort.names
    option = format_option("by")
    if names.is_empty():
        raise InputError(f"The column {column} is empty. Give {option} another column.")
    limits.COHORTS.check(
        len(names), f"The column {column} makes", f"Give {option} a coarser column."
    )
    sort_keys = log.cohort.codes + 1  # rows with a missing cohort sort first
    rows, offsets = stable_argsort(sort_keys), np.cumsum(np.bincount(sort_keys))
    # Row counts and issues are known only for the whole source.
    report = replace(
        log.read_report, rows_read=None, inactive_student_count=0, dropped=(), unusable=()
    )
    log = replace(log, cohort=None, read_report=report)
    numbers = pl.DataFrame({"number": names.cast(pl.Float64, strict=False)}).with_row_index("code")
    for code in numbers.sort("number", nulls_last=True, maintain_order=True)["code"]:
        yield names[code], log.take(rows[offsets[code] : offsets[code + 1]])
