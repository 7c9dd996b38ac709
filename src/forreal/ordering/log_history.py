"""Conversion of logged attempts to the `History` that a policy reads."""

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Ints
from forreal.data.log import MISSING, Log
from forreal.data.positions import compute_positions
from forreal.data.ragged import compute_offsets, get_segment_indices
from forreal.ordering.history import Attempts, History
from forreal.ordering.profile import compute_median_order

# Two independent shuffles are unlikely to have a common prefix of this many items.
PREFIX_LENGTH = 3


def extract_attempts(first_attempts: Log, measure: str | None = None) -> Attempts:
    """Return the arrays of a log of first attempts, without times if `measure` is "correct"."""
    log = first_attempts
    assert log.item is not None
    log_time = log.get_solving_times() if measure != "correct" and log.has_times else None
    offsets = log.compute_student_offsets().astype(np.int64)
    return Attempts(offsets, log.item.codes, compute_positions(log), log_time, log.correct)


def compute_arrival_ranks(log: Log) -> Ints:
    """Rank the students by the `order` of their first attempt, and then by its source row."""
    first_rows = log.compute_student_offsets()[:-1]
    keys = [column[first_rows] for column in (log.source_row, log.order) if column is not None]
    return np.argsort(np.lexsort([first_rows, *keys]))


def find_item_indices(items: pl.Series, ids: pl.Series) -> Ints:
    """Return the index in `items` of each of `ids`, or MISSING."""
    indices = ids.cast(pl.String).cast(pl.Enum(items), strict=False).to_physical()
    return indices.cast(pl.Int32).fill_null(MISSING).to_numpy()


def reindex_attempts(attempts: Attempts, student: Ints, item: Ints) -> Attempts:
    """Give each row a new `student` and `item` index, and group the rows by student.

    Rows whose `item` is MISSING are dropped. The other rows keep their positions.
    """
    rows = np.flatnonzero(item != MISSING)
    rows = rows[np.argsort(student[rows], kind="stable")]
    lengths = np.bincount(student[rows])
    return Attempts(
        starts=compute_offsets(lengths[lengths > 0]),
        item=item[rows].astype(np.int32),
        position=attempts.position[rows],
        log_time=None if attempts.log_time is None else attempts.log_time[rows],
        correct=None if attempts.correct is None else attempts.correct[rows],
    )


def build_history(
    items: pl.Series, item_skill: Ints, attempts: Attempts, explored: Bools
) -> History:
    """Build a history whose item indices follow the base order `items`."""
    has_several_skills = len(np.unique(item_skill[item_skill != MISSING])) > 1
    history = History(np.arange(len(items)), item_skill if has_several_skills else None, items)
    history.add(attempts, explored)
    return history


def detect_shuffled_students(attempts: Attempts) -> Bools:
    """Infer which students had a random order, which a log does not record.

    A student counts as shuffled unless they follow the median order or have the same prefix as
    an adjacent student. Times and answers are not read, so the selection cannot favour
    fast students.
    """
    if attempts.student_count == 0:
        return np.zeros(0, np.bool_)
    return ~(_detect_median_order_followers(attempts) | _detect_common_prefixes(attempts))


def _detect_median_order_followers(attempts: Attempts) -> Bools:
    """Mark the students whose rank covariance with the median order is over half its maximum."""
    first_rows, lengths = attempts.starts[:-1], np.diff(attempts.starts)
    dense_code = np.cumsum(np.bincount(attempts.item) > 0) - 1  # skips items without attempts
    item, item_count = dense_code[attempts.item], dense_code[-1] + 1
    median_rank = np.argsort(compute_median_order(item, attempts.position))[item]
    student_rank = get_segment_indices(attempts.starts)
    mean_rank = (item_count - 1) / 2
    # Unattempted items are tied last. Subtracting their mid-rank makes their terms 0.
    shifted_rank = student_rank - np.repeat((lengths + item_count - 1) / 2, lengths)
    covariance = np.add.reduceat((median_rank - mean_rank) * shifted_rank, first_rows)
    max_covariance = np.add.reduceat((student_rank - mean_rank) * shifted_rank, first_rows)
    return np.asarray(covariance > max_covariance / 2)


def _detect_common_prefixes(attempts: Attempts) -> Bools:
    """Mark the students who begin with the same items as the previous or the next student.

    This detects the followers of an earlier order that differs from the median order.
    """
    rows = attempts.starts[:-1, np.newaxis] + np.arange(PREFIX_LENGTH)
    is_past_end = rows >= attempts.starts[1:, np.newaxis]
    prefix = attempts.item.take(rows, mode="clip")
    matches_next = ((prefix[1:] == prefix[:-1]) | is_past_end[1:] | is_past_end[:-1]).all(axis=1)
    return np.asarray(np.append(matches_next, False) | np.append(False, matches_next))
