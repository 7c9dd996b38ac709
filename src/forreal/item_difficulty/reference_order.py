"""The total order of the items that agrees best with the students' sequences.

If students only omit items, one order agrees with all of them. A reversal is a pair of consecutive
attempts that contradicts the reference order.
"""

from typing import NamedTuple, Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ragged import gather_segments

MAX_RANKED_ITEMS = 1_000  # the sort is quadratic, so only the most attempted items take part
MIN_SAMPLE_ROWS, MIN_SAMPLE_STUDENTS = 40_000, 200
MAX_SAMPLING_RATIO = 25


class ItemSequences(NamedTuple):
    """First attempts, sorted by sequence and position. Each field is [rows]."""

    sequence: Ints  # a student, or a pair of a student and a skill
    item: Ints
    log_position: Floats  # equal for tied rows

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.sequence[rows], self.item[rows], self.log_position[rows])

    def find_run_starts(self) -> Bools:
        """Mask the rows that are not tied with the previous row."""
        is_start = np.ones(len(self.item), np.bool_)
        is_start[1:] = (np.diff(self.sequence) != 0) | (np.diff(self.log_position) != 0)
        return is_start


def sample_student_rows(student: Ints) -> Ints:
    """Return the rows of a sample of the students, for `student` [rows] in ascending order."""
    ratio = min(
        len(student) // MIN_SAMPLE_ROWS, MAX_SAMPLING_RATIO, int(student[-1]) // MIN_SAMPLE_STUDENTS
    )
    if ratio < 2:
        return np.arange(len(student))
    # Fibonacci hashing, because a fixed stride could alias with a periodic assignment of orders.
    offsets = np.searchsorted(student, np.arange(student[-1] + 2, dtype=student.dtype))
    is_sampled = np.arange(len(offsets) - 1) * (np.sqrt(5) - 1) / 2 % 1 < 1 / ratio
    return gather_segments(offsets, np.flatnonzero(is_sampled))[0]


def rank_sequences(sequences: ItemSequences) -> tuple[ItemSequences, Ints, Ints]:
    """Renumber the items by reference rank, and drop those with too few attempts to rank.

    Returns the new sequences, the indices of the retained rows, and the item code of each rank.
    """
    counts = np.bincount(sequences.item)
    items = np.argsort(-counts, kind="stable")[: min(MAX_RANKED_ITEMS, np.sum(counts > 1))]
    mean_position = np.bincount(sequences.item, sequences.log_position)[items] / counts[items]
    items = items[np.argsort(mean_position.round(9), kind="stable")]
    code = np.full(len(counts), -1)
    code[items] = np.arange(len(items))
    rows = np.flatnonzero(code[sequences.item] >= 0)
    retained = sequences if len(rows) == len(sequences.item) else sequences.take(rows)
    retained = retained._replace(item=code[retained.item])
    order = _sort_topologically(_count_transitions(retained, len(items)))
    return retained._replace(item=np.argsort(order)[retained.item]), rows, items[order]


def _count_transitions(sequences: ItemSequences, item_count: int) -> Ints:
    """Return [items, items]: how often the column's item directly follows the row's.

    Each row follows one row of the previous run of ties, so a tie is no evidence of order.
    """
    sequence, item, _ = sequences
    is_run_start = sequences.find_run_starts()
    previous = np.arange(len(item)) - 1
    if not is_run_start.all():
        starts, run = np.flatnonzero(is_run_start), np.cumsum(is_run_start) - 1
        run_lengths = np.diff(starts, append=len(item))
        previous = starts[run] - 1 - (previous + sequence) % run_lengths[run - 1]
    is_transition = (previous >= 0) & (sequence[previous] == sequence)
    keys = (item[previous] * item_count + item)[is_transition]
    return np.bincount(keys, minlength=item_count**2).reshape(item_count, item_count)


def _sort_topologically(transitions: Ints) -> Ints:
    """Run Kahn's algorithm, which here breaks a cycle at the item that is least blocked.

    This is a greedy heuristic for the minimum feedback arc set. Of equal items, the first wins.
    """
    in_weight = transitions.sum(axis=0).astype(np.float64)
    degree = np.maximum(np.maximum(in_weight, transitions.sum(axis=1)), 1)
    order = np.empty(len(transitions), np.int64)
    for rank in range(len(order)):
        order[rank] = item = (in_weight / degree).argmin()
        in_weight -= transitions[item]
        in_weight[item] = np.inf
    return order
