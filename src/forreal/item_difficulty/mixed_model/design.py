"""The rows of the mixed model, in a canonical order that does not depend on the log's ids."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.hashing import GOLDEN_GAMMA, Hashes
from forreal._utils.jit import jit_cached, jit_inline
from forreal.data.ragged import gather_segments
from forreal.item_difficulty.position_codes import PositionCodes, compress_codes

_HASH_ROUND_COUNT = 2
_HASH_QUANTIZATION = 997.3  # bins per unit of outcome, so that rounding errors do not alter a hash


@dataclass(frozen=True, eq=False)
class MixedModelDesign:
    """The student, item and stage of each row. Student s has rows `offsets[s]:offsets[s + 1]`.

    A stage is a distinct pair of a position and an opportunity (the position within the item's
    skill). Students and items are numbered by content hashes, so renaming them changes no result.
    """

    offsets: Ints  # [students + 1], int64
    item: Ints  # [rows], int32
    stage: Ints  # [rows], int32
    position: Floats  # [stages]
    opportunity: Floats | None  # [stages]; None if it is constant or equals the position
    source_row: Ints  # [rows]: the row's index in the arguments of `from_rows`
    source_item: Ints  # [items]: the item's code in the arguments of `from_rows`

    @classmethod
    def from_rows(
        cls,
        student: Ints,
        item: Ints,
        position: PositionCodes,
        opportunity: PositionCodes | None,
        value: Floats,
    ) -> Self:
        """Reorder rows that are sorted by student and position. `value` [rows] is only hashed."""
        stage, stage_position, stage_opportunity = _encode_stages(position, opportunity)
        item, source_item = compress_codes(item)
        offsets = np.r_[0, np.flatnonzero(student[1:] != student[:-1]) + 1, len(student)]

        student_hashes = np.zeros(len(offsets) - 1, np.uint64)
        item_hashes = np.zeros(len(source_item), np.uint64)
        for _ in range(_HASH_ROUND_COUNT):
            previous_hashes, item_hashes = item_hashes, np.zeros_like(item_hashes)
            _update_hashes(
                offsets, item, stage, value, previous_hashes, student_hashes, item_hashes
            )

        item_order = np.argsort(item_hashes)
        item = np.argsort(item_order).astype(np.int32)[item]
        rows, offsets = gather_segments(offsets, _order_students(student_hashes))
        rows = _sort_ties_by_item(rows, offsets, position.codes[rows], item)
        return cls(
            offsets=offsets,
            item=item[rows],
            stage=stage[rows],
            position=stage_position,
            opportunity=stage_opportunity,
            source_row=rows,
            source_item=source_item[item_order],
        )

    @property
    def row_count(self) -> int:
        return len(self.item)

    @property
    def student_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def item_count(self) -> int:
        return len(self.source_item)

    @cached_property
    def item_attempt_counts(self) -> Ints:
        """[items]: the number of rows of each item."""
        return np.bincount(self.item, minlength=self.item_count)

    @cached_property
    def stage_attempt_counts(self) -> Ints:
        """[stages]: the number of rows at each stage."""
        return np.bincount(self.stage, minlength=len(self.position))

    @cached_property
    def lengths(self) -> Ints:
        """[students]: the number of rows of each student."""
        return np.diff(self.offsets)

    def get_student_codes(self) -> Ints:
        """Return each row's student, [rows]."""
        return np.repeat(np.arange(self.student_count, dtype=np.int32), self.lengths)

    def sum_by_item(self, values: Floats) -> Floats:
        """Reduce `values` [rows] to sums [items]."""
        sums = np.zeros(self.item_count)
        _scatter_add(self.item, values, sums)
        return sums

    def compute_item_means(self, values: Floats) -> Floats:
        """Reduce `values` [rows] to means [items]."""
        return self.sum_by_item(values) / self.item_attempt_counts


def _encode_stages(
    position: PositionCodes, opportunity: PositionCodes | None
) -> tuple[Ints, Floats, Floats | None]:
    """Return each row's stage, and each stage's position and opportunity."""
    if opportunity is None or len(opportunity.values) == 1:
        return position.codes, position.values, None
    opportunity_count = len(opportunity.values)
    stage, pairs = compress_codes(position.codes * np.int32(opportunity_count) + opportunity.codes)
    stage_position = position.values[pairs // opportunity_count]
    stage_opportunity = opportunity.values[pairs % opportunity_count]
    is_redundant = np.array_equal(stage_position, stage_opportunity)
    return stage, stage_position, None if is_redundant else stage_opportunity


def _order_students(hashes: Hashes) -> Ints:
    """Sort by hash, but spread duplicates evenly, so that any prefix is a representative sample."""
    order = np.argsort(hashes)
    hashes = hashes[order]
    duplicate_index = np.arange(len(hashes)) - np.searchsorted(hashes, hashes)
    return order[np.argsort(hashes + duplicate_index.astype(np.uint64) * GOLDEN_GAMMA)]


def _sort_ties_by_item(rows: Ints, offsets: Ints, position_codes: Ints, item: Ints) -> Ints:
    """Sort by item each run of `rows` that has one student and one position."""
    is_run_start = np.r_[True, position_codes[1:] != position_codes[:-1]]
    is_run_start[offsets[:-1]] = True
    if is_run_start.all():
        return rows
    return rows[np.argsort(np.cumsum(is_run_start) * (int(item.max()) + 1) + item[rows])]


@jit_cached
def _scatter_add(codes: Ints, values: Floats, sums: Floats) -> None:
    """Add `values` [rows] to `sums[codes]`. `np.bincount` would first copy `codes` to int64."""
    for row in range(len(codes)):
        sums[codes[row]] += values[row]


@jit_inline
def _combine_hash(seed: Any, value: Any) -> Any:
    bits = (seed + np.uint64(value)) * GOLDEN_GAMMA
    return bits ^ (bits >> np.uint64(29))


@jit_inline
def _hash_row(seed: Any, stage: int, value: float) -> Any:
    bits = _combine_hash(seed, stage + 1)
    return _combine_hash(_combine_hash(bits, np.int64(value * _HASH_QUANTIZATION)), 1)


@jit_cached
def _update_hashes(
    offsets: Ints,
    item: Ints,
    stage: Ints,
    value: Floats,
    previous_item_hashes: Hashes,
    student_hashes: Hashes,
    item_hashes: Hashes,
) -> None:
    """Run one round of colour refinement (Weisfeiler-Leman) on the student-item graph.

    Fills `student_hashes` [students] from each student's rows and their items' previous hashes,
    and adds each row and its student's hash to `item_hashes` [items]. Sums ignore the row order.
    """
    for student in range(len(student_hashes)):
        student_hash = np.uint64(0)
        for row in range(offsets[student], offsets[student + 1]):
            student_hash += _hash_row(previous_item_hashes[item[row]], stage[row], value[row])
        student_hashes[student] = student_hash
        for row in range(offsets[student], offsets[student + 1]):
            item_hashes[item[row]] += _hash_row(student_hash, stage[row], value[row])
