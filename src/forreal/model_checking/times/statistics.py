"""The test statistics of solving times: Kalman filter innovations, summed within groups.

An attempt's group depends only on the earlier attempts. Under the model its innovation therefore
has mean 0 within the group, whatever the dropout mechanism.
"""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached, jit_inline
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.kalman import KalmanFilter
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import Quantity
from forreal.model_checking.monte_carlo.max_statistic import StatisticFamily
from forreal.model_checking.residuals import (
    COUNT,
    EXPECTED,
    OBSERVED,
    SUM_COLUMN_COUNT,
    VARIANCE,
    GroupSums,
    add_observation,
)

POSITION_BIN_COUNT = 12
TESTED_ITEM_COUNT = 30  # the most frequent items
INNOVATION_EDGES = np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5])  # in standard deviations
SPEED_EDGES = np.array([-1.0, -0.3, 0.3, 1.0])  # in standard deviations
VARIANCE_EDGES = np.array([0.7, 1.0, 1.3])  # of the mean squared standardized innovation so far


class FamilySpec(NamedTuple):
    cause: Cause
    quantity: Quantity
    group_count: int


FAMILY_SPECS = (
    FamilySpec(Cause.TIME_LEARNING_CURVE, Quantity.MEAN_LOG_TIME, POSITION_BIN_COUNT),
    FamilySpec(Cause.STREAKS, Quantity.MEAN_LOG_TIME, len(SPEED_EDGES) + 1),
    FamilySpec(Cause.STUDENT_DIFFERENCES, Quantity.MEAN_LOG_TIME, len(SPEED_EDGES) + 1),
    FamilySpec(Cause.ITEM_DISCRIMINATION, Quantity.MEAN_LOG_TIME, 2 * TESTED_ITEM_COUNT),
    FamilySpec(Cause.POSITION_VARIANCE, Quantity.RELATIVE_VARIANCE, POSITION_BIN_COUNT),
    FamilySpec(Cause.ITEM_VARIANCE, Quantity.RELATIVE_VARIANCE, TESTED_ITEM_COUNT),
    FamilySpec(Cause.STUDENT_VARIANCE, Quantity.RELATIVE_VARIANCE, len(VARIANCE_EDGES) + 1),
    FamilySpec(Cause.NON_NORMAL_TIMES, Quantity.TIME_FRACTION, len(INNOVATION_EDGES) + 1),
)
# The index of each family in FAMILY_SPECS and FAMILIES.
(
    MEAN_BY_POSITION,
    MEAN_BY_PREVIOUS,
    MEAN_BY_SPEED,
    MEAN_BY_ITEM_AND_SPEED,
    VARIANCE_BY_POSITION,
    VARIANCE_BY_ITEM,
    VARIANCE_BY_STUDENT,
    HISTOGRAM,
) = range(len(FAMILY_SPECS))

_OFFSETS = (0, *accumulate(spec.group_count for spec in FAMILY_SPECS))
FAMILIES = tuple(
    StatisticFamily(spec.cause, slice(_OFFSETS[index], _OFFSETS[index + 1]))
    for index, spec in enumerate(FAMILY_SPECS)
)
_NORMAL_BIN_PROBABILITIES = np.diff(
    [0, *(math.erfc(-edge / math.sqrt(2)) / 2 for edge in INNOVATION_EDGES), 1]
)


@dataclass(frozen=True, eq=False)
class TimeStatistics:
    """The groups that depend on the design alone, and so are shared by all replicates."""

    position_bins: Ints  # (stages,)
    item_ranks: Ints  # (items,): by attempt count, clipped to TESTED_ITEM_COUNT
    is_excluded: Bools  # (rows,)

    @classmethod
    def from_design(cls, design: MixedModelDesign, is_excluded: Bools) -> Self:
        # Equal steps in the square root of the cumulative attempt fraction give narrow bins at
        # the early positions, where learning is fast.
        position_codes = np.unique(design.position, return_inverse=True)[1]
        fractions = np.bincount(position_codes, design.stage_attempt_counts) / len(design.item)
        earlier_fractions = (np.cumsum(fractions) - fractions).clip(0)
        bins = (np.sqrt(earlier_fractions) * POSITION_BIN_COUNT).astype(np.int64)
        bins = np.unique(bins, return_inverse=True)[1]
        ranks = np.argsort(np.argsort(-design.item_attempt_counts, kind="stable"))
        return cls(bins[position_codes], np.minimum(ranks, TESTED_ITEM_COUNT), is_excluded)

    def compute_sums(
        self, kalman_filter: KalmanFilter, log_times: Floats, residuals: Floats
    ) -> GroupSums:
        """Sum over the rows. `residuals` are `log_times` minus the fixed effects."""
        design = kalman_filter.design
        innovations = kalman_filter.compute_innovations(residuals)
        student_effects = residuals - innovations
        sums = np.zeros((_OFFSETS[-1], SUM_COLUMN_COUNT))
        _accumulate_innovations(
            design.offsets,
            self.position_bins[design.stage],
            self.item_ranks[design.item],
            self.is_excluded,
            log_times,
            innovations,
            kalman_filter.innovation_precision.copy(),
            student_effects / (student_effects.std() or 1.0),
            sums,
        )
        histogram, row_count = (
            sums[FAMILIES[HISTOGRAM].columns],
            np.count_nonzero(~self.is_excluded),
        )
        histogram[:, COUNT] = row_count
        histogram[:, EXPECTED] = row_count * _NORMAL_BIN_PROBABILITIES
        histogram[:, VARIANCE] = histogram[:, EXPECTED] * (1 - _NORMAL_BIN_PROBABILITIES)
        return GroupSums(sums)


@jit_cached
def _accumulate_innovations(
    offsets: Ints,
    position_bins: Ints,
    item_ranks: Ints,
    is_excluded: Bools,
    log_times: Floats,
    innovations: Floats,
    precisions: Floats,
    student_effects: Floats,
    sums: Floats,
) -> None:
    """Fill `sums` (groups, SUM_COLUMN_COUNT). `offsets` is (students + 1,), the rest (rows,).

    `student_effects` are predicted from the student's earlier attempts, and standardized.
    """
    for student in range(len(offsets) - 1):
        earlier_count, previous_innovation, sum_of_squares = 0, 0.0, 0.0
        for row in range(offsets[student], offsets[student + 1]):
            if is_excluded[row]:
                continue
            log_time, variance = log_times[row], 1 / precisions[row]
            predicted = log_time - innovations[row]
            standardized_innovation = innovations[row] * math.sqrt(precisions[row])
            square = standardized_innovation * standardized_innovation
            is_tested_item = item_ranks[row] < TESTED_ITEM_COUNT

            group = _OFFSETS[MEAN_BY_POSITION] + position_bins[row]
            add_observation(sums, group, log_time, predicted, variance)
            _add_chi_square(sums, _OFFSETS[VARIANCE_BY_POSITION] + position_bins[row], square)
            group = _OFFSETS[HISTOGRAM] + _find_bin(standardized_innovation, INNOVATION_EDGES)
            sums[group, OBSERVED] += 1
            if is_tested_item:
                _add_chi_square(sums, _OFFSETS[VARIANCE_BY_ITEM] + item_ranks[row], square)
            if earlier_count:
                group = _OFFSETS[MEAN_BY_PREVIOUS] + _find_bin(previous_innovation, SPEED_EDGES)
                add_observation(sums, group, log_time, predicted, variance)
                group = _OFFSETS[MEAN_BY_SPEED] + _find_bin(student_effects[row], SPEED_EDGES)
                add_observation(sums, group, log_time, predicted, variance)
                mean_square = (sum_of_squares + 2) / (earlier_count + 2)  # shrunk toward 1
                group = _OFFSETS[VARIANCE_BY_STUDENT] + _find_bin(mean_square, VARIANCE_EDGES)
                _add_chi_square(sums, group, square)
            if earlier_count and is_tested_item:
                is_slow = student_effects[row] > 0
                group = _OFFSETS[MEAN_BY_ITEM_AND_SPEED] + 2 * item_ranks[row] + is_slow
                add_observation(sums, group, log_time, predicted, variance)

            earlier_count += 1
            previous_innovation = standardized_innovation
            sum_of_squares += square


@jit_inline
def _add_chi_square(sums: Floats, group: int, square: float) -> None:
    """Add a squared standard normal value, which has mean 1 and variance 2."""
    add_observation(sums, group, square, 1.0, 2.0)


@jit_inline
def _find_bin(value: float, edges: Floats) -> int:
    index = 0
    for edge in edges:
        index += value > edge
    return index
