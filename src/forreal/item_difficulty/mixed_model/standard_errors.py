"""Standard errors: the larger of the model-based and the cluster-robust (sandwich) estimate.

Clusters are students.

Reference: Liang and Zeger (1986), Longitudinal data analysis using generalized linear models.
"""

from collections.abc import Callable

import numpy as np

from forreal._utils.arrays import Floats
from forreal._utils.simd import LANE_COUNT
from forreal.item_difficulty.mixed_model.conjugate_gradients import solve_conjugate_gradients
from forreal.item_difficulty.mixed_model.fit import MixedModelFit
from forreal.item_difficulty.mixed_model.gls import compute_contrast_variances

CRITICAL_VALUE = 1.96  # of a 95% interval; rounded, unlike `stats.intervals.Z_95`
MIN_PROBES, MAX_PROBES = 2 * LANE_COUNT, 8 * LANE_COUNT
PROBE_BUDGET = 10_000_000  # rows times probes
_ITEM_COST_IN_ROWS = 30
_PROBE_TOLERANCE_PER_ITEM = 3e-5


def compute_item_standard_errors(
    fit: MixedModelFit, center: Callable[[Floats], Floats], group_sizes: Floats
) -> Floats:
    """Return the standard errors of the centred item effects, [items].

    An effect's variance has three parts: from the item's own rows, from the learning curve, and
    from the other items through shared students. The third part is always model-based.

    Parameters
    ----------
    center
        Subtracts from each item's row of an [items, columns] array the mean of the item's group.
    group_sizes : [items]
        The number of items in each item's group.
    """
    weighted_residual = _correct_for_leverage(fit)
    centering_weight = 1 - 1 / group_sizes  # of an item's effect in its centred effect
    sensitivity = center(fit.effect_sensitivity)

    def compute_variance(item_covariance: Floats, curve_covariance: Floats) -> Floats:
        item_variance: Floats = centering_weight**2 * item_covariance[:, 0, 0]
        return item_variance + compute_contrast_variances(sensitivity, curve_covariance)

    bread = fit.equations.local_covariance
    meat = fit.equations.compute_item_blocks(weighted_residual**2)
    model_variance = compute_variance(bread, fit.curve_covariance)
    robust_variance = compute_variance(
        bread @ meat @ bread, _compute_cluster_robust_covariance(fit, weighted_residual)
    )
    cross_item_variance = _estimate_cross_item_variance(fit, center, centering_weight)
    return np.sqrt(np.maximum(model_variance, robust_variance) + cross_item_variance)


def compute_curve_standard_errors(fit: MixedModelFit, contrasts: Floats) -> Floats:
    """Return the standard errors of `contrasts` [contrasts, basis functions] @ coefficients."""
    robust_covariance = _compute_cluster_robust_covariance(fit, _correct_for_leverage(fit))
    model_variance = compute_contrast_variances(contrasts, fit.curve_covariance)
    robust_variance = compute_contrast_variances(contrasts, robust_covariance)
    return np.sqrt(np.maximum(model_variance, robust_variance))


def _correct_for_leverage(fit: MixedModelFit) -> Floats:
    """Return the weighted residuals with the HC2 correction for their items' effects, [rows]."""
    cavity = fit.compute_cavity_statistics()
    leverage = cavity.precision_diagonal / cavity.item_precision[fit.design.item]
    return fit.weighted_residual / np.sqrt(np.maximum(1 - leverage, 0.01))


def _compute_cluster_robust_covariance(fit: MixedModelFit, weighted_residual: Floats) -> Floats:
    """Return the sandwich covariance of the curve's coefficients, from the students' scores."""
    # The kernel needs whole SIMD vectors, so the response's column is filled with zeros.
    stage_columns = np.column_stack([np.zeros(len(fit.basis.matrix)), fit.basis.matrix])
    scores = fit.equations.compute_student_scores(
        fit.estimates.item_terms, stage_columns, weighted_residual
    )
    meat = (scores.T @ scores)[1:, 1:]
    return fit.curve_covariance @ meat @ fit.curve_covariance


def _estimate_cross_item_variance(
    fit: MixedModelFit, center: Callable[[Floats], Floats], centering_weight: Floats
) -> Floats:
    """Return a Monte Carlo estimate of the variance that the other items add, [items].

    Solutions for right-hand sides with covariance A have covariance A⁻¹. The block-diagonal
    solution, whose variance is known, is subtracted from each.
    """
    equations, item_count = fit.equations, fit.design.item_count
    probe_cost = fit.design.row_count + _ITEM_COST_IN_ROWS * item_count
    affordable_count = PROBE_BUDGET // probe_cost // LANE_COUNT * LANE_COUNT
    probe_count = int(np.clip(affordable_count, MIN_PROBES, MAX_PROBES))
    probes = equations.sample_right_hand_sides(probe_count, np.random.default_rng(0))
    local_solution = equations.apply_preconditioner(probes)[:item_count]

    def has_converged(latest_reduction: Floats, total_reduction: Floats) -> bool:
        return bool(latest_reduction.mean() < 0.01 + _PROBE_TOLERANCE_PER_ITEM * item_count)

    solution = np.zeros_like(probes)
    solve_conjugate_gradients(equations, solution, probes, has_converged)
    difference = center(solution[:item_count]) - centering_weight[:, None] * local_solution
    variance: Floats = (difference**2).mean(axis=1)
    return variance
