"""Where a log's order comes from, and whether the order of its rows can stand for time."""

from enum import StrEnum

import numpy as np

from forreal._utils.arrays import Ints
from forreal.data.log import Log
from forreal.data.read_report import WIDE_FORMAT

MAX_SAMPLE_ROWS = 50_000
# Under a random permutation of the rows, the mean quantile of the gaps is 0.5. A deviation counts
# if it exceeds both of these.
MIN_QUANTILE_DEVIATION = 0.05
MIN_Z_SCORE = 3.5


class OrderSource(StrEnum):
    """What determines the order of each student's attempts."""

    RECORDED = "recorded"  # an order column, or a simulation
    ROW_ORDER = "row-order"  # the source's rows, which plausibly are in time order
    COLUMNS = "columns"  # a gradebook's columns, from left to right
    UNKNOWN = "unknown"  # the source's rows, which look shuffled or are grouped by item


def detect_order_source(log: Log) -> OrderSource:
    """Classify the order of `log`. Reading with `order="none"` declares the rows to be in order."""
    if log.read_report.format == WIDE_FORMAT:
        return OrderSource.COLUMNS
    if log.order is not None or log.source_row is None:
        return OrderSource.RECORDED
    if log.read_report.is_row_order_declared or _is_row_order_plausible(log, log.source_row):
        return OrderSource.ROW_ORDER
    return OrderSource.UNKNOWN


def _is_row_order_plausible(log: Log, source_row: Ints) -> bool:
    """Return whether the source is grouped by student, or interleaves students non-randomly."""
    offsets = np.unique(log.compute_student_offsets())
    first_rows, last_rows = source_row[offsets[:-1]], source_row[offsets[1:] - 1]
    if (np.sort(first_rows)[1:] >= np.sort(last_rows)[:-1]).all():
        return True
    sample_stop = offsets[np.searchsorted(offsets, min(MAX_SAMPLE_ROWS, len(log)))]
    rows = np.arange(sample_stop)
    if log.repeats_attempt is not None:
        rows = rows[~log.repeats_attempt[rows]]
    if log.item is not None and _is_grouped(log.item.codes[rows[np.argsort(source_row[rows])]]):
        return False
    source_row_count = int(last_rows.max() - first_rows.min()) + 1
    return _has_nonrandom_gaps(log.student.codes[rows], source_row[rows], source_row_count)


def _is_grouped(codes: Ints) -> bool:
    """Return whether each of several codes is one run, and the runs average two rows or more."""
    run_count = 1 + np.count_nonzero(np.diff(codes))
    return bool(1 < run_count <= len(codes) / 2 and run_count == len(np.unique(codes)))


def _has_nonrandom_gaps(student: Ints, source_row: Ints, source_row_count: int) -> bool:
    """Test the gaps between a student's consecutive rows against a random permutation.

    In time order, sessions make the gaps short, and a class in lockstep makes them regular.
    """
    is_pair = student[1:] == student[:-1]
    if not is_pair.any():
        return True
    gaps = np.diff(source_row)[is_pair]
    lengths = np.bincount(student)[student[1:][is_pair]]
    # P(gap > g) = C(N - g, n) / C(N, n), for n of N rows. Mid-quantiles allow for discreteness.
    scale = source_row_count - (lengths - 1) / 2
    survival = np.clip(1 - np.stack([gaps - 1, gaps]) / scale, 0, 1) ** lengths
    standard_error = (12 * len(gaps)) ** -0.5
    threshold = max(MIN_QUANTILE_DEVIATION, MIN_Z_SCORE * standard_error)
    return bool(abs(survival.mean() - 0.5) > threshold)
