"""One-step-ahead residuals of answers, grouped by the student's earlier answers.

An answer's group and weight depend only on the earlier answers. Under the true model each sum of
residuals is therefore a martingale, and has mean 0 under any stopping rule.
"""

import math
from itertools import pairwise, product

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_inline
from forreal.model_checking.groups import Group, GroupKind, build_level_groups
from forreal.model_checking.residuals import (
    CORRELATION_VARIANCE_OFFSET,
    SUM_COLUMN_COUNT,
    add_answer,
)

MAX_PREFIX_LENGTH = 3  # each longer prefix is too rare to be informative
_ATTEMPT_BIN_EDGES = (*range(13), 16, 24, 40, 80, 200)
_BIN_BY_STEP = (
    np.searchsorted(_ATTEMPT_BIN_EDGES, np.arange(_ATTEMPT_BIN_EDGES[-1] + 1), side="right") - 1
)
_LARGE_MEAN_RESIDUAL, _LARGE_TREND = 0.3, 0.15
_ABILITY_PRIOR_PRECISION = 2

# The rows of the table of sums. Each answer is added to at most one group of each kind.
GROUPS = (
    *(
        Group(GroupKind.ATTEMPT, bounds=(start + 1, stop))
        for start, stop in pairwise((*_ATTEMPT_BIN_EDGES, math.inf))
    ),
    *build_level_groups(GroupKind.LAST_TWO_ANSWERS, 4),
    *build_level_groups(GroupKind.CORRECT_FRACTION, 5),
    *(
        Group(GroupKind.ANSWER_PREFIX, answers=prefix)
        for length in range(1, MAX_PREFIX_LENGTH + 1)
        for prefix in product((0, 1), repeat=length)
    ),
    *build_level_groups(GroupKind.MEAN_RESIDUAL, 4),
    *build_level_groups(GroupKind.RESIDUAL_TREND, 4),
)


def _find_group_slice(kind: GroupKind) -> slice:
    indices = [index for index, group in enumerate(GROUPS) if group.kind == kind]
    return slice(indices[0], indices[-1] + 1)


ATTEMPT = _find_group_slice(GroupKind.ATTEMPT)
LAST_TWO = _find_group_slice(GroupKind.LAST_TWO_ANSWERS)
CORRECT_FRACTION = _find_group_slice(GroupKind.CORRECT_FRACTION)
PREFIX = _find_group_slice(GroupKind.ANSWER_PREFIX)
MEAN_RESIDUAL = _find_group_slice(GroupKind.MEAN_RESIDUAL)
TREND = _find_group_slice(GroupKind.RESIDUAL_TREND)

# Numba reads a global integer as a constant, but not a global slice.
_ATTEMPT_OFFSET, _LAST_TWO_OFFSET = ATTEMPT.start, LAST_TWO.start
_CORRECT_FRACTION_OFFSET, _PREFIX_OFFSET = CORRECT_FRACTION.start, PREFIX.start
_MEAN_RESIDUAL_OFFSET, _TREND_OFFSET = MEAN_RESIDUAL.start, TREND.start

# Score statistics for the correlation of a residual with the student's mean residual so far, with
# the recent mean minus that mean, and with the previous residual.
CORRELATION_COUNT = 3
MEAN_CORRELATION, TREND_CORRELATION, LAG_1_CORRELATION = range(CORRELATION_COUNT)


def sum_history_residuals(
    answers: Ints, predictions: Floats, offsets: Ints, data_set_offsets: Ints
) -> tuple[Floats, Floats]:
    """Sum the residuals of each data set within GROUPS, and compute their serial correlations.

    Parameters
    ----------
    answers, predictions : (answers,)
        The 0/1 answers, and the one-step-ahead probability that each is 1.
    offsets : (sequences + 1,)
        Where each sequence starts in `answers`.
    data_set_offsets : (data sets + 1,)
        Where each data set starts among the sequences.

    Returns
    -------
    sums : (data sets, len(GROUPS), SUM_COLUMN_COUNT)
    z_scores : (data sets, CORRELATION_COUNT)
    """
    data_set_count = len(data_set_offsets) - 1
    sums = np.zeros((data_set_count, len(GROUPS), SUM_COLUMN_COUNT))
    z_scores = np.zeros((data_set_count, CORRELATION_COUNT))
    _accumulate_residuals(answers, predictions, offsets, data_set_offsets, sums, z_scores)
    return sums, z_scores


@jit_cached
def _accumulate_residuals(
    answers: Ints,
    predictions: Floats,
    offsets: Ints,
    data_set_offsets: Ints,
    sums: Floats,
    z_scores: Floats,
) -> None:
    """Fill `sums` and `z_scores`. The shapes are those of `sum_history_residuals`."""
    for data_set in range(len(sums)):
        table = sums[data_set]
        mean_score = trend_score = lag_score = 0.0
        mean_variance = trend_variance = lag_variance = 0.0
        for sequence in range(data_set_offsets[data_set], data_set_offsets[data_set + 1]):
            correct_count = 0
            history_bits = 1  # the latest answers, in binary after a leading 1
            residual_sum = variance_sum = moving_average = previous_residual = 0.0
            for step in range(offsets[sequence + 1] - offsets[sequence]):
                index = np.uint64(offsets[sequence] + step)
                answer, probability = answers[index], predictions[index]
                residual, variance = answer - probability, probability * (1 - probability)
                # One Newton step toward the student's ability, under a normal prior.
                mean_residual = residual_sum / (variance_sum + _ABILITY_PRIOR_PRECISION)
                trend = moving_average - residual_sum / max(step, 1)

                attempt_bin = _BIN_BY_STEP[min(step, len(_BIN_BY_STEP) - 1)]
                add_answer(table, _ATTEMPT_OFFSET + attempt_bin, answer, probability)
                if step >= 1:
                    level = _bin_symmetric(mean_residual, _LARGE_MEAN_RESIDUAL)
                    add_answer(table, _MEAN_RESIDUAL_OFFSET + level, answer, probability)
                    if step <= MAX_PREFIX_LENGTH:
                        add_answer(table, _PREFIX_OFFSET + history_bits - 2, answer, probability)
                if step >= 2:
                    add_answer(table, _LAST_TWO_OFFSET + (history_bits & 3), answer, probability)
                    level = _bin_symmetric(trend, _LARGE_TREND)
                    add_answer(table, _TREND_OFFSET + level, answer, probability)
                if step >= 3:
                    level = _bin_fraction(correct_count, step)
                    add_answer(table, _CORRECT_FRACTION_OFFSET + level, answer, probability)

                mean_score += mean_residual * residual
                trend_score += trend * residual
                lag_score += previous_residual * residual
                mean_variance += mean_residual * mean_residual * variance
                trend_variance += trend * trend * variance
                lag_variance += previous_residual * previous_residual * variance

                correct_count += answer
                history_bits = (2 * history_bits + answer) & 255
                residual_sum += residual
                variance_sum += variance
                moving_average = (moving_average + residual) / 2 if step else residual
                previous_residual = residual
        z_scores[data_set, MEAN_CORRELATION] = _standardize_score(mean_score, mean_variance)
        z_scores[data_set, TREND_CORRELATION] = _standardize_score(trend_score, trend_variance)
        z_scores[data_set, LAG_1_CORRELATION] = _standardize_score(lag_score, lag_variance)


@jit_inline
def _bin_symmetric(value: float, threshold: float) -> int:
    """Return the bin of `value`, from 0 to 3, for the edges -threshold, 0 and threshold."""
    return (value > -threshold) + (value > 0) + (value > threshold)


@jit_inline
def _bin_fraction(count: int, total: int) -> int:
    """Return 0 if `count` is 0, 4 if it is `total`, and else 1 to 3 by thirds of `total`."""
    return (count > 0) + (3 * count > total) + (3 * count >= 2 * total) + (count == total)


@jit_inline
def _standardize_score(score: float, variance: float) -> float:
    return score / math.sqrt(variance + CORRELATION_VARIANCE_OFFSET)
