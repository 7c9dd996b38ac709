"""Maximum likelihood for the variance components, by Fisher scoring.

The log-likelihood is the Kalman filter's prediction error decomposition. With innovations v and
innovation precisions p, and d the derivative by one component, each row contributes

    score        (1 - p v²) dp / 2p - p v dv
    information  p dv dv' + dp dp' / 2p²

The derivatives are forward differences. Each SIMD lane runs the filter with one component
perturbed, and the last lane runs it unperturbed.

Reference: Harvey (1989), Forecasting, Structural Time Series Models and the Kalman Filter, 3.4.
"""

from typing import Any

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_inline
from forreal._utils.simd import LANE_COUNT, broadcast, load_vector, store_vector
from forreal.item_difficulty.mixed_model.kalman import (
    LOG_TIME,
    VarianceComponents,
    compute_initial_covariance,
    compute_walk_variance,
    predict_covariance,
    update_covariance,
)

MAX_ITERATIONS = 12
STEP_TOLERANCE = 1.0  # on step' information step, a squared number of standard errors
_FINITE_DIFFERENCE_STEP = 1e-6  # relative to the noise variance
_COORDINATE_ASCENT_SWEEPS = 200
_MIN_NOISE_FRACTION = 1e-7  # of the total variance, so that noise-free data still have a fit
_COMPONENT_COUNT = len(VarianceComponents._fields)  # at most LANE_COUNT - 1
_UNPERTURBED_LANE = _COMPONENT_COUNT
_NOISE_INDEX = 0


def fit_variances(
    offsets: Ints,
    stage: Ints,
    time_basis: Floats,
    residual: Floats,
    extra_variance: Floats,
    initial: VarianceComponents,
) -> VarianceComponents:
    """Return the non-negative variance components that maximise the likelihood of `residual`.

    Parameters
    ----------
    offsets : [students + 1]
    stage, residual : [rows]
    time_basis : [stages, 3]
    extra_variance : [rows]
        The known part of each row's noise variance.
    initial
        The starting point. If `initial.noise` is 0, the noise variance is fixed at 0.
    """
    variances = np.array(initial)
    for _ in range(MAX_ITERATIONS):
        noise = variances[_NOISE_INDEX]
        difference_step = _FINITE_DIFFERENCE_STEP * (noise or 1.0)
        perturbed = variances[:, None] + difference_step * np.eye(_COMPONENT_COUNT, LANE_COUNT)
        score, information = np.zeros((1, LANE_COUNT)), np.zeros((_COMPONENT_COUNT, LANE_COUNT))
        _accumulate_score_and_information(
            offsets, stage, time_basis, residual, extra_variance, perturbed, score, information
        )
        score = score[0, :_COMPONENT_COUNT] / difference_step
        information = information[:, :_COMPONENT_COUNT] / difference_step**2

        lower_bounds = np.zeros(_COMPONENT_COUNT)
        lower_bounds[_NOISE_INDEX] = max(noise / 10, _MIN_NOISE_FRACTION * (variances.sum() + 1e-3))
        first_free_index = _NOISE_INDEX + int(noise == 0)
        updated = variances.copy()
        _maximize_quadratic(score, information, lower_bounds, first_free_index, updated)
        step, variances = updated - variances, updated
        if step @ information @ step < STEP_TOLERANCE:
            break
    return VarianceComponents(*variances.tolist())


@jit_inline
def _load_variances(perturbed: Floats) -> VarianceComponents:
    """Return the rows of `perturbed` [components, lanes] as SIMD vectors."""
    vectors: Any = (
        load_vector(perturbed, 0),
        load_vector(perturbed, 1),
        load_vector(perturbed, 2),
        load_vector(perturbed, 3),
        load_vector(perturbed, 4),
        load_vector(perturbed, 5),
        load_vector(perturbed, 6),
    )
    return VarianceComponents(*vectors)


@jit_cached
def _accumulate_score_and_information(
    offsets: Ints,
    stage: Ints,
    time_basis: Floats,
    residual: Floats,
    extra_variance: Floats,
    perturbed: Floats,
    score: Floats,
    information: Floats,
) -> None:
    """Add each row's contribution to `score` [1, lanes] and `information` [components, lanes].

    `perturbed` is [components, lanes]. The differences are not divided by the step size.
    """
    variances = _load_variances(perturbed)
    # A single lane of a SIMD vector is read by storing the vector.
    innovation_lanes, precision_lanes = np.empty((1, LANE_COUNT)), np.empty((1, LANE_COUNT))
    for student in range(len(offsets) - 1):
        covariance = compute_initial_covariance(variances)
        level = slope = previous_walk_variance = broadcast(0.0)
        for row in range(offsets[student], offsets[student + 1]):
            x = time_basis[stage[row], LOG_TIME]
            walk_variance = compute_walk_variance(variances, time_basis, stage[row])
            covariance = predict_covariance(covariance, walk_variance - previous_walk_variance)
            level_gain, slope_gain, precisions, covariance = update_covariance(
                covariance, x, variances.noise + extra_variance[row]
            )
            innovations = residual[row] - level - slope * x
            level, slope = level + level_gain * innovations, slope + slope_gain * innovations
            previous_walk_variance = walk_variance

            store_vector(innovation_lanes, 0, innovations)
            store_vector(precision_lanes, 0, precisions)
            innovation = innovation_lanes[0, _UNPERTURBED_LANE]
            precision = precision_lanes[0, _UNPERTURBED_LANE]
            d_innovation = innovations - innovation
            d_log_precision = (precisions - precision) * (1 / precision)

            precision_weight = 0.5 - 0.5 * innovation * innovation * precision
            row_score = d_log_precision * precision_weight - d_innovation * (innovation * precision)
            store_vector(score, 0, load_vector(score, 0) + row_score)

            store_vector(innovation_lanes, 0, d_innovation * precision)
            store_vector(precision_lanes, 0, d_log_precision * 0.5)
            for component in range(_COMPONENT_COUNT):
                products = (
                    d_innovation * innovation_lanes[0, component]
                    + d_log_precision * precision_lanes[0, component]
                )
                store_vector(information, component, load_vector(information, component) + products)


@jit_cached
def _maximize_quadratic(
    score: Floats, information: Floats, lower_bounds: Floats, first_free_index: int, point: Floats
) -> None:
    """Take one bounded scoring step, by projected coordinate ascent on the quadratic model.

    Updates `point[first_free_index:]` and the gradient `score` in place. `information` is
    [components, components], and the other arrays are [components].
    """
    for _ in range(_COORDINATE_ASCENT_SWEEPS):
        for i in range(first_free_index, _COMPONENT_COUNT):
            if information[i, i] > 1e-9:
                step = max(score[i] / information[i, i], lower_bounds[i] - point[i])
                point[i] += step
                for j in range(_COMPONENT_COUNT):
                    score[j] -= information[j, i] * step
