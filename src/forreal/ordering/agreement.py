"""The rank correlation between each student's item order and the items' difficulty."""

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached


def compute_dense_ranks(difficulty: Floats) -> Ints:
    """Return 0 for the easiest items, 1 for the next distinct difficulty, and so on."""
    return np.unique(difficulty, return_inverse=True)[1].astype(np.int64)


def compute_spearman_by_student(item: Ints, lengths: Ints, dense_rank: Ints) -> Floats:
    """Return each student's Spearman correlation between position and difficulty.

    `item` concatenates the students' sequences, whose sizes are `lengths`. `dense_rank` comes from
    `compute_dense_ranks`. The result is NaN for a student with fewer than two distinct ranks.
    """
    correlation = np.empty(len(lengths))
    _fill_spearman(item, lengths, dense_rank, np.empty(len(dense_rank)), correlation)
    return correlation


@jit_cached
def _fill_spearman(
    item: Ints, lengths: Ints, dense_rank: Ints, mid_rank: Floats, correlation: Floats
) -> None:
    """Compute the Pearson correlation of positions and mid-ranks, ranking by a counting sort.

    Shapes: `item` [attempts]; `dense_rank` and the workspace `mid_rank` [items]; `lengths` and
    the output `correlation` [students].
    """
    offset = 0
    for student in range(len(lengths)):
        length = lengths[student]
        for rank in range(len(mid_rank)):
            mid_rank[rank] = 0.0
        for index in range(length):
            mid_rank[dense_rank[item[offset + index]]] += 1.0
        # Convert the histogram to mid-ranks with mean 0.
        cumulative_count = -0.5 * length
        for rank in range(len(mid_rank)):
            count = mid_rank[rank]
            mid_rank[rank] = cumulative_count + 0.5 * count
            cumulative_count += count
        cross_product, rank_sum_of_squares = 0.0, 0.0
        for index in range(length):
            centered_rank = mid_rank[dense_rank[item[offset + index]]]
            cross_product += index * centered_rank
            rank_sum_of_squares += centered_rank * centered_rank
        index_sum_of_squares = length * (length * length - 1.0) / 12.0
        correlation[student] = cross_product / np.sqrt(rank_sum_of_squares * index_sum_of_squares)
        offset += length
