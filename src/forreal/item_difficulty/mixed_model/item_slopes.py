"""Random item slopes on the learning curve: whether the data support them, and their variance."""

import numpy as np

from forreal._utils.arrays import Floats
from forreal.item_difficulty.mixed_model.kalman import KalmanFilter
from forreal.item_difficulty.mixed_model.normal_equations import sum_covariate_powers
from forreal.item_difficulty.mixed_model.shrinkage import VarianceMarginalLikelihood

# Thresholds on the likelihood-ratio statistic. The first has about 1% false positives. The second
# is lower so that the fit does not alternate between the two models.
ADD_SLOPES_THRESHOLD = 6.0
KEEP_SLOPES_THRESHOLD = 3.0
MAX_SLOPE_SD = 0.7  # a larger sd would mean that practice makes many items harder


def estimate_slope_variance(
    kalman_filter: KalmanFilter,
    slope_covariate: Floats,
    weighted_residual: Floats,
    current_slopes: Floats | None,
) -> float:
    """Return the empirical Bayes variance of the item slopes, or 0 if they are not significant.

    Parameters
    ----------
    slope_covariate : [stages]
    weighted_residual : [rows]
        V⁻¹ times the residuals of the current fit.
    current_slopes : [items]
        None if the current fit has no slopes.
    """
    weight_sums, residual_sums, square_sums = (
        sum_covariate_powers(kalman_filter.design, slope_covariate, weights)
        for weights in (kalman_filter.precision_diagonal, weighted_residual, weighted_residual**2)
    )
    # Centring the covariate within each item profiles out the item's effect.
    center = weight_sums[:, 1] / weight_sums[:, 0]
    information = np.maximum(weight_sums[:, 2] - center * weight_sums[:, 1], 0)
    score = residual_sums[:, 1] - center * residual_sums[:, 0]
    if current_slopes is not None:
        score += current_slopes * information  # the score at a slope of 0

    # A quasi-likelihood correction, so that an overdispersed item is not taken to have a slope.
    score_variance = (
        square_sums[:, 2] - 2 * center * square_sums[:, 1] + center**2 * square_sums[:, 0]
    )
    inverse_dispersion = information / np.maximum(np.maximum(score_variance, information), 1e-12)
    likelihood = VarianceMarginalLikelihood.from_scores(
        score * inverse_dispersion, information * inverse_dispersion, MAX_SLOPE_SD
    )
    threshold = ADD_SLOPES_THRESHOLD if current_slopes is None else KEEP_SLOPES_THRESHOLD
    return likelihood.variance if likelihood.likelihood_ratio_statistic > threshold else 0.0
