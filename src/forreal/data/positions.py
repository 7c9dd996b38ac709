"""First attempts, and the position of each attempt in its student's sequence."""

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.log import MISSING, Log
from forreal.errors import InputError, format_option


def select_first_attempts(log: Log) -> Log:
    """Return each student's first row for each item, solved or not. Drop rows without an item."""
    attempts = log.select_attempts()
    if attempts.item is None or attempts.item.count == 0:
        raise InputError(
            "This needs items, and the log has none. "
            f"Name their column with {format_option('item')}."
        )
    pair_codes = attempts.student.codes.astype(np.int64) * (attempts.item.count + 1)
    pair_codes += attempts.item.codes
    is_first = attempts.item.codes != MISSING
    # Ruling out duplicates by sorting is several times faster than locating them by hashing.
    sorted_codes = np.sort(pair_codes)
    if (sorted_codes[1:] == sorted_codes[:-1]).any():
        is_first &= pl.Series(pair_codes).is_first_distinct().to_numpy()
    return attempts if is_first.all() else attempts.take(is_first)


def compute_positions(log: Log) -> Floats:
    """Return each row's 1-based rank among its student's rows. Ties in order get their mid-rank."""
    offsets = log.compute_student_offsets()
    ranks = np.arange(1.0, len(log) + 1)
    ranks -= np.repeat(offsets[:-1], np.diff(offsets))
    if log.order is None:
        return ranks
    is_run_start = ranks == 1
    is_run_start[1:] |= log.order[1:] != log.order[:-1]
    if is_run_start.all():
        return ranks
    run_offsets = np.flatnonzero(is_run_start)
    run_lengths = np.diff(run_offsets, append=len(log))
    return np.repeat(ranks[run_offsets] + (run_lengths - 1) / 2, run_lengths)
