"""Ties in the order column, and whether the order of the source's rows can break them.

Under coarse timestamps a quick student has larger ties, so mid-ranks depend on the outcome.
"""

from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Ints
from forreal.data.log import Log
from forreal.data.ragged import get_segment_indices
from forreal.item_difficulty.reference_order import (
    ItemSequences,
    rank_sequences,
    sample_student_rows,
)

MIN_TIED_FRACTION = 0.01  # fewer ties keep their mid-ranks, and are not reported
MIN_ROW_AGREEMENT = 0.98  # the fraction of untied pairs on which the rows must follow the order
# Row order is rejected if the reversal rates within and between ties differ by both of these.
MAX_REVERSAL_RATIO, MAX_REVERSAL_Z_SCORE = 2.5, 3.0
MAX_IRREGULAR_FRACTION = 0.05  # of the boundaries between blocks
# Above this rate, rows cannot be told from a shuffle, so regular blocks keep their mid-ranks.
MAX_BLOCK_REVERSAL_RATE = 0.25


class TieTreatment(StrEnum):
    """How tied attempts get their positions."""

    NONE = "none"
    ROW_ORDER = "row-order"  # from the source's rows, reversed if the newest comes first
    BLOCKS = "blocks"  # mid-ranks, in blocks that have the same sizes for all students
    UNRESOLVED = "unresolved"  # mid-ranks, in ties whose sizes vary between students


class Ties(NamedTuple):
    treatment: TieTreatment
    fraction: float  # of the pairs of consecutive first attempts


def resolve_ties(first_attempts: Log) -> tuple[Log, Ties]:
    """Return `first_attempts`, without its order column if the rows break the ties."""
    order, student = first_attempts.order, first_attempts.student.codes
    if order is None:
        return first_attempts, Ties(TieTreatment.NONE, 0.0)
    is_pair = student[1:] == student[:-1]
    is_tie = is_pair & (order[1:] == order[:-1])
    fraction = int(np.count_nonzero(is_tie)) / max(int(np.count_nonzero(is_pair)), 1)
    if fraction < MIN_TIED_FRACTION:
        return first_attempts, Ties(TieTreatment.NONE, fraction)

    oriented = _orient_ties(first_attempts, is_tie, is_pair & ~is_tie)
    index = get_segment_indices(first_attempts.compute_student_offsets())
    is_regular = _has_regular_boundaries(index[:-1][is_pair], is_tie[is_pair])
    max_rate = MAX_BLOCK_REVERSAL_RATE if is_regular else 1.0
    if oriented is not None and _has_consistent_reversals(oriented, index, is_tie, max_rate):
        return replace(oriented, order=None), Ties(TieTreatment.ROW_ORDER, fraction)
    treatment = TieTreatment.BLOCKS if is_regular else TieTreatment.UNRESOLVED
    return first_attempts, Ties(treatment, fraction)


def _orient_ties(log: Log, is_tie: Bools, is_boundary: Bools) -> Log | None:
    """Order each tie in the source's direction of time. Return None if it has no such direction.

    The masks are [rows - 1], for each row and the next.
    """
    if log.source_row is None or not is_boundary.any():
        return None
    ascending_fraction = (np.diff(log.source_row) > 0)[is_boundary].mean()
    if ascending_fraction >= MIN_ROW_AGREEMENT:
        return log
    if ascending_fraction > 1 - MIN_ROW_AGREEMENT:
        return None
    offsets = np.flatnonzero(np.r_[True, ~is_tie, True])
    mirror_sums = np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets))
    return replace(log, repeats_attempt=None).take(mirror_sums - np.arange(len(log)))


def _has_consistent_reversals(log: Log, index: Ints, is_tie: Bools, max_rate: float) -> bool:
    """Return whether the reversal rates within and between ties agree, and are at most `max_rate`.

    A source that was sorted by timestamp may hold each tie in random order, or in item order.
    """
    assert log.item is not None
    sample = sample_student_rows(log.student.codes)
    ranked, rows, _ = rank_sequences(
        ItemSequences(log.student.codes[sample], log.item.codes[sample], np.log1p(index[sample]))
    )
    rows = sample[rows]
    is_pair = (np.diff(ranked.sequence) == 0) & (np.diff(rows) == 1)
    is_reversal, is_within = (np.diff(ranked.item) < 0)[is_pair], is_tie[rows[:-1][is_pair]]
    if is_within.all() or not is_within.any() or is_reversal.mean() > max_rate:
        return False
    low, high = sorted(is_reversal[mask].mean() for mask in (is_within, ~is_within))
    variance = is_reversal.var() * (1 / is_within.sum() + 1 / (~is_within).sum())
    return bool(
        high <= MAX_REVERSAL_RATIO * low or high - low <= MAX_REVERSAL_Z_SCORE * np.sqrt(variance)
    )


def _has_regular_boundaries(index: Ints, is_tie: Bools) -> bool:
    """Return whether a pair's `index` in its student's sequence determines `is_tie`, [pairs]."""
    tie_counts = np.bincount(index, is_tie)
    boundary_counts = np.bincount(index) - tie_counts
    exception_count = np.minimum(tie_counts, boundary_counts).sum()
    rarer_count = min(tie_counts.sum(), boundary_counts.sum())
    return bool(exception_count < MAX_IRREGULAR_FRACTION * rarer_count)
