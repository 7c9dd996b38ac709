"""Residuals grouped by item, and a score test for their correlation within items."""

import math

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_inline
from forreal.model_checking.residuals import (
    CORRELATION_VARIANCE_OFFSET,
    EXPECTED,
    OBSERVED,
    SUM_COLUMN_COUNT,
    VARIANCE,
    VARIANCE_OFFSET,
    add_answer,
)

MAX_REPORTED_ITEMS = 20

# The workspace has two columns more than a table of group sums.
_WORKSPACE_COLUMN_COUNT = SUM_COLUMN_COUNT + 2
_SQUARED_RESIDUALS, _SQUARED_VARIANCES = range(SUM_COLUMN_COUNT, _WORKSPACE_COLUMN_COUNT)


def sum_item_residuals(
    answers: Ints, predictions: Floats, items: Ints, data_set_offsets: Ints, ranked_items: Ints
) -> tuple[Floats, Floats]:
    """Sum the residuals of each data set by item, and compute their within-item correlation.

    Parameters
    ----------
    answers, predictions, items : (answers,)
        The 0/1 answers, their predicted probabilities and item codes. Negative codes are skipped.
    data_set_offsets : (data sets + 1,)
        Where each data set starts in `answers`.
    ranked_items : (items,)
        Every item code that occurs, by decreasing frequency.

    Returns
    -------
    sums : (data sets, MAX_REPORTED_ITEMS, SUM_COLUMN_COUNT)
        For the most frequent items.
    z_scores : (data sets,)
        The score statistic over all items.
    """
    data_set_count = len(data_set_offsets) - 1
    sums = np.zeros((data_set_count, MAX_REPORTED_ITEMS, SUM_COLUMN_COUNT))
    z_scores = np.zeros(data_set_count)
    workspace = np.empty((ranked_items.max() + 1, _WORKSPACE_COLUMN_COUNT))
    ranked_items = ranked_items.astype(np.int64)
    _accumulate_residuals(
        answers, predictions, items, data_set_offsets, ranked_items, workspace, sums, z_scores
    )
    return sums, z_scores


@jit_cached
def _accumulate_residuals(
    answers: Ints,
    predictions: Floats,
    items: Ints,
    data_set_offsets: Ints,
    ranked_items: Ints,
    workspace: Floats,
    sums: Floats,
    z_scores: Floats,
) -> None:
    """Fill `sums` and `z_scores`, shaped as in `sum_item_residuals`.

    `workspace` is (largest item code + 1, _WORKSPACE_COLUMN_COUNT), and need not be initialized.
    """
    for data_set in range(len(sums)):
        for item in ranked_items:
            for column in range(_WORKSPACE_COLUMN_COUNT):
                workspace[item, column] = 0.0
        for index in range(data_set_offsets[data_set], data_set_offsets[data_set + 1]):
            if items[index] >= 0:
                item, answer, probability = items[index], answers[index], predictions[index]
                add_answer(workspace, item, answer, probability)
                workspace[item, _SQUARED_RESIDUALS] += (answer - probability) ** 2
                workspace[item, _SQUARED_VARIANCES] += (probability * (1 - probability)) ** 2
        # The score sums the products of all pairs of residuals on the same item, which is the
        # square of their sum minus the sum of their squares.
        score, variance = 0.0, CORRELATION_VARIANCE_OFFSET
        for rank in range(len(ranked_items)):
            row = workspace[ranked_items[rank]]
            weight = 1 / (row[VARIANCE] + VARIANCE_OFFSET)
            score += weight * ((row[OBSERVED] - row[EXPECTED]) ** 2 - row[_SQUARED_RESIDUALS])
            variance += 2 * weight**2 * max(row[VARIANCE] ** 2 - row[_SQUARED_VARIANCES], 0.0)
            if rank < MAX_REPORTED_ITEMS:
                for column in range(SUM_COLUMN_COUNT):
                    sums[data_set, rank, column] = row[column]
        z_scores[data_set] = _normalize_chi_square(score, variance)


@jit_inline
def _normalize_chi_square(centered_value: float, variance: float) -> float:
    """Convert a centered chi-square to a z-score, by the Wilson-Hilferty cube root."""
    degrees_of_freedom = variance / 2
    cube_root = max(1 + centered_value / degrees_of_freedom, 0.0) ** (1 / 3)
    return float((cube_root - 1) * math.sqrt(4.5 * degrees_of_freedom))
