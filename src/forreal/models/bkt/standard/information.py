"""The observed information, the score covariance, and the robust critical value that they give.

References
----------
Kent (1982), Robust properties of likelihood ratio tests, Biometrika 69(1).
"""

import math

import numpy as np

from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_inline, jit_internal
from forreal._utils.simd import LANE_COUNT
from forreal.models.bkt.standard.box import (
    BOUND_TOLERANCE,
    GUESS,
    LEARN,
    PARAMETER_COUNT,
    PRIOR,
    SLIP,
    Box,
)
from forreal.models.bkt.standard.likelihood import Workspace, run_backward_pass, run_forward_pass
from forreal.models.bkt.standard.prefix_tree import PrefixTree
from forreal.stats.intervals import Z_95

_DIFFERENCE_STEP = 1e-6


@jit_internal
def compute_information(
    tree: PrefixTree, workspace: Workspace, optimum: Floats
) -> tuple[Floats, Floats]:
    """Return the observed information and the score covariance at `optimum`, each of shape (4, 4).

    The score covariance is the sum over students of the outer products of their centered scores.
    Both come from central differences in one pass: lanes 2i and 2i + 1 perturb parameter i.
    """
    center = np.empty(PARAMETER_COUNT)
    for i in range(PARAMETER_COUNT):
        center[i] = min(max(optimum[i], BOUND_TOLERANCE), 1 - BOUND_TOLERANCE)
        for lane in range(LANE_COUNT):
            workspace.parameters[i, lane] = center[i]
        workspace.parameters[i, 2 * i] -= _DIFFERENCE_STEP
        workspace.parameters[i, 2 * i + 1] += _DIFFERENCE_STEP
    run_forward_pass(tree, workspace)
    run_backward_pass(tree, workspace)

    gradient, log1p_odds = workspace.gradient, workspace.log1p_odds
    observed_information = np.empty((PARAMETER_COUNT, PARAMETER_COUNT))
    score_covariance = np.empty((PARAMETER_COUNT, PARAMETER_COUNT))
    for i in range(PARAMETER_COUNT):
        for j in range(PARAMETER_COUNT):
            difference = gradient[i, 2 * j] - gradient[i, 2 * j + 1]
            observed_information[i, j] = difference / (2 * _DIFFERENCE_STEP)
            # Center the scores, since their mean is not 0 at an active bound.
            score_covariance[i, j] = -gradient[i, 2 * j] * gradient[j, 2 * i] / tree.student_count

    score = np.empty(PARAMETER_COUNT)
    for terminal in range(len(tree.terminal_node)):
        # The path that never learns has an analytic score; that of log(1 + x) is differenced.
        correct_count = tree.terminal_correct_count[terminal]
        incorrect_count = tree.terminal_incorrect_count[terminal]
        score[PRIOR] = -1 / (1 - center[PRIOR])
        score[LEARN] = -(correct_count + incorrect_count) / (1 - center[LEARN])
        score[GUESS] = correct_count / center[GUESS] - incorrect_count / (1 - center[GUESS])
        score[SLIP] = 0.0
        for i in range(PARAMETER_COUNT):
            difference = log1p_odds[terminal, 2 * i + 1] - log1p_odds[terminal, 2 * i]
            score[i] += difference / (2 * _DIFFERENCE_STEP)
        for i in range(PARAMETER_COUNT):
            for j in range(PARAMETER_COUNT):
                score_covariance[i, j] += (
                    tree.terminal_student_count[terminal] * score[i] * score[j]
                )
    return observed_information, score_covariance


@jit_internal
def compute_profile_tangent(
    information: Floats, optimum: Floats, box: Box, parameter: int, tangent: Floats
) -> float:
    """Fill `tangent` (4,) with the derivative of the profile's maximizer in `parameter`.

    Returns the profile information: the Schur complement of the nuisance parameters in
    `information` (4, 4). A nuisance parameter that is at a bound or unidentified is held fixed.
    """
    # Gaussian elimination of the nuisance parameters, with the row operations kept in `transform`.
    reduced = information.copy()
    transform = np.empty((PARAMETER_COUNT, PARAMETER_COUNT))
    for i in range(PARAMETER_COUNT):
        for j in range(PARAMETER_COUNT):
            transform[i, j] = i == j
    for pivot in range(PARAMETER_COUNT):
        low, high = box.low[pivot] + BOUND_TOLERANCE, box.high[pivot] - BOUND_TOLERANCE
        is_interior = low < optimum[pivot] < high
        is_identified = reduced[pivot, pivot] > 1e-6 * abs(information[pivot, pivot]) + 1e-3
        if pivot == parameter or not is_interior or not is_identified:
            continue
        for i in range(PARAMETER_COUNT):
            if i != pivot:
                multiplier = reduced[i, pivot] / reduced[pivot, pivot]
                for j in range(PARAMETER_COUNT):
                    reduced[i, j] -= multiplier * reduced[pivot, j]
                    transform[i, j] -= multiplier * transform[pivot, j]
    for j in range(PARAMETER_COUNT):
        tangent[j] = transform[parameter, j]
    return float(reduced[parameter, parameter])


@jit_inline
def compute_critical_value(
    score_covariance: Floats, tangent: Floats, profile_information: float, student_count: float
) -> float:
    """Return the critical value of the likelihood root for a 95% interval.

    It is Student's t times the ratio of the sandwich standard error, clustered by student, to the
    model-based one. It is never less than the model-based 1.96.
    """
    score_variance = 0.0
    for i in range(PARAMETER_COUNT):
        for j in range(PARAMETER_COUNT):
            score_variance += tangent[i] * score_covariance[i, j] * tangent[j]
    if student_count < 2 or profile_information <= 0 or score_variance <= 0:
        return Z_95
    dof = student_count - 1
    t_quantile = Z_95 + 2.372 / dof + 2.823 / dof**2 + 2.556 / dof**3  # Cornish-Fisher expansion
    variance_ratio = score_variance / profile_information * student_count / dof
    return max(Z_95, t_quantile * math.sqrt(variance_ratio))
