"""How much of the variation in the items' positions comes from reordering, rather than omission.

An attempt's displacement is its log position minus the one it would have if its student had taken
the same items in the reference order. Skips, filters and ties move positions but displace nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.item_difficulty.reference_order import ItemSequences, rank_sequences

MIN_REORDERING_FRACTION = 1 / 3  # of the variation in position
MIN_REORDERED_SEQUENCES = 10
# Short shuffled sequences also lower the reordering fraction. So if the sequences that keep the
# reference order omit almost nothing, a lower fraction and fewer sequences suffice.
MAX_NEGLIGIBLE_OMISSION_FRACTION = 0.05
MIN_REORDERING_FRACTION_WITHOUT_OMISSIONS = 0.1
MIN_IN_ORDER_LENGTH = 5  # a shorter shuffled sequence may be in the reference order by chance
# A part of the course is identified by omissions if its items are each below the first fraction,
# hold the second fraction of the attempts, and vary enough to influence the curve.
MAX_UNREORDERED_ITEM_FRACTION = 0.05
MIN_PART_FRACTION = 0.2
MIN_PART_SUM_OF_SQUARES = 0.5
_EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Reordering:
    """Within-item sums of squares, for the ranked items in reference order."""

    item: Ints  # [ranks]: the item's code
    attempt_counts: Ints  # [ranks]
    mean_log_position: Floats  # [ranks]
    position_ss: Floats  # [ranks]: of log position
    displacement_ss: Floats  # [ranks]
    block: Ints  # [ranks]: the index of the item's block. No sequence reorders across blocks
    reversal_fraction: float  # of the consecutive, untied attempts
    sequence_count: int
    reordered_sequence_count: int
    in_order_ss: float  # of log position, in the undisplaced sequences; inf if they are a minority

    @classmethod
    def from_sequences(cls, sequences: ItemSequences) -> Self:
        ranked, _, items = rank_sequences(sequences)
        sequence, rank, log_position = ranked
        is_pair = (np.diff(sequence) == 0) & ranked.find_run_starts()[1:]
        is_reversal = is_pair & (np.diff(rank) < 0)

        # Row i's position goes to the row `sorted_rows[i]` if the sequence is sorted by rank.
        sorted_rows = np.argsort(sequence.astype(np.int64) * len(items) + rank, kind="stable")
        sorted_rank = rank[sorted_rows]
        displacement = log_position[sorted_rows] - log_position
        is_displaced = displacement != 0
        mean_log_position, position_ss = _compute_moments(rank, log_position, len(items))
        is_reordered = np.bincount(sequence, is_displaced) > 0
        is_in_order = (~is_reordered & (np.bincount(sequence) >= MIN_IN_ORDER_LENGTH))[sequence]
        in_order_ss = np.inf
        if 2 * np.count_nonzero(is_in_order) > len(rank):
            in_order_ss = _compute_moments(
                rank[is_in_order], log_position[is_in_order], len(items)
            )[1].sum()
        return cls(
            item=items,
            attempt_counts=np.bincount(rank, minlength=len(items)),
            mean_log_position=mean_log_position,
            position_ss=position_ss,
            displacement_ss=_compute_moments(sorted_rank, displacement, len(items))[1],
            block=_find_blocks(rank[is_displaced], sorted_rank[is_displaced], len(items)),
            reversal_fraction=float(is_reversal.sum() / max(is_pair.sum(), 1)),
            sequence_count=int(np.count_nonzero(np.bincount(sequence))),
            reordered_sequence_count=int(np.count_nonzero(is_reordered)),
            in_order_ss=float(in_order_ss),
        )

    @property
    def has_varying_positions(self) -> bool:
        return bool(self.position_ss.sum() > _EPSILON)

    @property
    def fraction(self) -> float:
        """The fraction of the variation in position that reordering accounts for."""
        return min(float(self.displacement_ss.sum() / max(self.position_ss.sum(), _EPSILON)), 1.0)

    @property
    def is_dominated_by_omissions(self) -> bool:
        """Whether omissions would determine the learning curve, or a part of it."""
        if not self.has_varying_positions:
            return False
        if self.in_order_ss < MAX_NEGLIGIBLE_OMISSION_FRACTION * self.position_ss.sum():
            is_sufficient = self.fraction >= MIN_REORDERING_FRACTION_WITHOUT_OMISSIONS
        else:
            is_sufficient = self.fraction >= MIN_REORDERING_FRACTION and (
                self.reordered_sequence_count
                >= min(MIN_REORDERED_SEQUENCES, self.sequence_count / 2)
                or self.fraction > 1 - MAX_NEGLIGIBLE_OMISSION_FRACTION
            )
        is_unreordered = self.displacement_ss < (
            MAX_UNREORDERED_ITEM_FRACTION * self.position_ss - _EPSILON
        )
        return not is_sufficient or bool(
            self.attempt_counts @ is_unreordered > MIN_PART_FRACTION * self.attempt_counts.sum()
            and self.position_ss @ is_unreordered > MIN_PART_SUM_OF_SQUARES
        )

    def compute_ranks(self, item_count: int) -> Ints:
        """Return each item code's reference rank, or -1 if it is unranked, [`item_count`]."""
        ranks = np.full(item_count, -1)
        ranks[self.item] = np.arange(len(self.item))
        return ranks

    def compute_between_block_fraction(self) -> float:
        """Return the fraction of the variance of log position that lies between blocks."""
        counts = self.attempt_counts
        deviation = self.mean_log_position - counts @ self.mean_log_position / max(counts.sum(), 1)
        between = np.bincount(self.block, counts * deviation) ** 2 / np.bincount(self.block, counts)
        return float(between.sum() / (counts @ deviation**2 + self.position_ss.sum() + _EPSILON))

    def find_unreordered_groups(self, item_group: Ints, group_row_counts: Ints) -> Bools:
        """Mask the groups of items that reordering does not identify, [groups].

        `item_group` is indexed by item code. A group is judged only if most of its rows are ranked.
        """
        ranked_counts, position_ss, displacement_ss = (
            np.bincount(item_group[self.item], values, len(group_row_counts))
            for values in (self.attempt_counts, self.position_ss, self.displacement_ss)
        )
        is_unreordered = displacement_ss < MIN_REORDERING_FRACTION * position_ss + _EPSILON
        return np.asarray(is_unreordered & (2 * ranked_counts > group_row_counts))


def _compute_moments(rank: Ints, values: Floats, rank_count: int) -> tuple[Floats, Floats]:
    """Return the mean of `values` [rows] and their sum of squared deviations, each [ranks]."""
    means = np.bincount(rank, values, rank_count) / np.bincount(rank, minlength=rank_count).clip(1)
    squares = np.bincount(rank, (values - means[rank]) ** 2, rank_count)
    return means, squares.astype(np.float64)


def _find_blocks(rank: Ints, other_rank: Ints, rank_count: int) -> Ints:
    """Number the runs of ranks that the intervals from `rank` to `other_rank` [rows] connect."""
    starts = np.bincount(np.minimum(rank, other_rank), minlength=rank_count)
    stops = np.bincount(np.maximum(rank, other_rank), minlength=rank_count)
    is_block_end = np.cumsum(starts - stops) == 0
    return np.asarray(np.cumsum(is_block_end) - is_block_end)
