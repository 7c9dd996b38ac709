"""Whether the order of a skill's items varies by reordering, and not only by skips or ties."""

from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.curves.practice import Practice, divide_or_zero
from forreal.data.ragged import compute_offsets

MIN_REORDERED_STUDENTS = 10
MAX_SINGLETON_FRACTION = 0.5  # of a skill's rows, on items that only one student attempted
MIN_CROSSINGS = 5  # rows out of order across a point of the usual order; with fewer, a block ends
MAX_LATER_BLOCK_FRACTION = 0.05  # of the rows at a step that counts as part of the first block


class OrderVariation(NamedTuple):
    """Arrays of shape [skills]."""

    is_fixed: Bools
    has_rare_items: Bools
    first_block_length: Ints  # in steps; only skips could link later blocks to the first
    skip_fraction: Floats  # of the variation in position, that is not reordering


def assess_order_variation(practice: Practice) -> OrderVariation:
    """Split the variation in each item's log position into reordering and the rest.

    Sorting a student's own items into the skill's usual order gives their canonical positions.
    Skips, filters and ties move an item's canonical position, and only reordering moves it away
    from that position. The order counts as fixed unless reordering is the larger part.
    """
    item, sequence = practice.item, practice.row_sequence
    assert item is not None
    position = np.log1p(practice.tie_start)
    item_size = np.bincount(item)
    item_skill = np.zeros(len(item_size), np.int64)
    item_skill[item] = practice.sequence_skill[sequence]
    usual_order = np.lexsort((np.bincount(item, position) / item_size, item_skill))
    usual_rank = np.argsort(usual_order)
    # Rows are grouped by sequence, so the sort only permutes rows within their sequences.
    keys = sequence * len(item_size) + usual_rank[item]
    by_usual_order = np.argsort(keys, kind="stable")
    canonical = np.empty(len(item))
    canonical[by_usual_order] = position

    def sum_by_sequence(values: np.ndarray) -> np.ndarray:
        return np.bincount(sequence, values)

    def sum_by_skill(values: np.ndarray) -> np.ndarray:
        return np.bincount(practice.sequence_skill, values)

    reordering = sum_by_sequence((position - canonical) ** 2)
    shift = canonical - (np.bincount(item, canonical) / item_size)[item]
    lengths = np.bincount(sequence)
    # A shift of a student's whole sequence is absorbed by the student's effect.
    skipping = sum_by_sequence(shift**2) - sum_by_sequence(shift) ** 2 / lengths
    is_fixed = sum_by_skill(reordering) <= sum_by_skill(skipping)
    is_fixed |= sum_by_skill(reordering > 0) < MIN_REORDERED_STUDENTS
    singleton_count = sum_by_skill(sum_by_sequence((item_size == 1)[item]))
    row_count = sum_by_skill(lengths)
    block_length = _measure_first_blocks(practice, keys, usual_rank[item], item_skill[usual_order])
    return OrderVariation(
        is_fixed | (block_length < 2),
        singleton_count > MAX_SINGLETON_FRACTION * row_count,
        block_length,
        divide_or_zero(sum_by_skill(skipping), sum_by_skill(skipping + reordering)),
    )


def _measure_first_blocks(practice: Practice, keys: Ints, rank: Ints, rank_skill: Ints) -> Ints:
    """Return each skill's number of steps before a part of the usual order that always comes later.

    `rank` [rows] is in the usual order of all skills' items, and `rank_skill` [items] ascends.
    `keys` [rows] is `rank` plus an offset that increases with the sequence.
    """
    item_count, skill_count = len(rank_skill), practice.skill_count
    starts = np.flatnonzero(np.diff(practice.row_sequence, prepend=-1))
    previous = starts[practice.row_sequence] + practice.tie_start - 1
    lead = (np.maximum.accumulate(keys)[previous] - keys).clip(0) * (practice.tie_start > 0)
    crossings = np.cumsum(np.bincount(rank) - np.bincount(rank + lead, minlength=item_count))

    # A block counts only if half of the students start in it, which rules out rare items.
    student_count = np.bincount(practice.sequence_skill)
    started_count = np.cumsum(np.bincount(rank[starts], minlength=item_count))
    started_count -= compute_offsets(student_count)[rank_skill]
    ends = np.flatnonzero(
        (crossings < MIN_CROSSINGS) & (2 * started_count >= student_count[rank_skill])
    )
    last_rank = np.full(skill_count, item_count)
    np.minimum.at(last_rank, rank_skill[ends], ends)

    is_later = rank > last_rank[rank_skill][rank]
    later_fraction = practice.average_cells(practice.average_steps(is_later.astype(np.float64)))
    cells = np.flatnonzero(later_fraction > MAX_LATER_BLOCK_FRACTION)
    skills = practice.cell_skill[cells]
    lengths = np.diff(practice.cell_offsets)
    np.minimum.at(lengths, skills, cells - practice.cell_offsets[skills])
    return lengths
