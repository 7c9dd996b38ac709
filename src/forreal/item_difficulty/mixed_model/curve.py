"""The basis of the learning curve, and the prior on its coefficients.

For position and, with skills, for opportunity, the curve has a parametric part (k and log k) and
a penalised cosine series. It also has one intercept.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forreal._utils.arrays import Bools, Floats
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.shrinkage import VarianceMarginalLikelihood

# Prior sds, in units of the outcome's scale. They matter only where the order is nearly fixed.
# Where position and opportunity are collinear, the wider prior assigns the gain to opportunity.
INTERCEPT_PRIOR_SD, POSITION_PRIOR_SD, OPPORTUNITY_PRIOR_SD = 100.0, 3.0, 15.0
MAX_COSINE_SD = 2.0
MAX_SHRINKABLE_ERROR = 0.5  # the opportunity terms are shrunk only below this standard error
AIC_THRESHOLD = 4.0  # AIC drops two terms whose Wald statistic is below this
_OPPORTUNITY_COLUMNS = slice(3, 5)  # its parametric terms, after the intercept and the position's
_DIFFUSE_PRIOR_FACTOR = 1e-6


@dataclass(frozen=True, eq=False)
class CurveBasis:
    """The basis functions at each stage: the parametric ones first, then the cosines."""

    matrix: Floats  # [stages, basis functions]; unused columns are 0
    parametric_prior_sd: Floats  # [parametric functions]
    is_opportunity_function: Bools  # [basis functions]; the others are functions of position
    outcome_scale: float

    @classmethod
    def from_design(
        cls, design: MixedModelDesign, function_count: int, outcome_scale: float
    ) -> Self:
        """Divide `function_count` basis functions evenly between position and opportunity."""
        covariates = [(design.position, POSITION_PRIOR_SD)]
        if design.opportunity is not None:
            covariates.append((design.opportunity, OPPORTUNITY_PRIOR_SD))
        weights = design.stage_attempt_counts / design.row_count
        cosine_count = (function_count - 1) // len(covariates) - 2  # per covariate

        parametric, prior_sd, cosines = [np.ones(len(weights))], [INTERCEPT_PRIOR_SD], []
        for practice, sd in covariates:
            parametric.append(_standardize_column(practice, weights))
            parametric.append(_standardize_column(np.log(practice), weights))
            prior_sd += [sd, sd]
            cosines.append(_build_cosine_basis(practice, weights, cosine_count))
        columns = np.column_stack([*parametric, *cosines])
        matrix = np.zeros((len(weights), function_count))
        matrix[:, : columns.shape[1]] = columns

        is_opportunity_function = np.zeros(function_count, np.bool_)
        if design.opportunity is not None:
            is_opportunity_function[_OPPORTUNITY_COLUMNS] = True
            is_opportunity_function[len(parametric) + cosine_count :] = True
        return cls(
            matrix, outcome_scale * np.array(prior_sd), is_opportunity_function, outcome_scale
        )

    def to_intercept_only(self) -> Self:
        """Return a basis of the same shape in which every function but the intercept is 0."""
        matrix = np.zeros_like(self.matrix)
        matrix[:, 0] = 1
        return replace(self, matrix=matrix)

    def compute_posterior_covariance(self, information: Floats, score: Floats) -> Floats:
        """Return the coefficients' covariance. Their posterior mean is it times `score`.

        `information` [basis functions, basis functions] and `score` [basis functions] are those of
        the likelihood at coefficients of 0.
        """
        prior_precision = self._estimate_prior_precision(information, score)
        precision = information + np.diag(prior_precision)
        has_opportunity = len(self.parametric_prior_sd) > _OPPORTUNITY_COLUMNS.start
        if has_opportunity:
            penalty = self._compute_opportunity_penalty(information, score, prior_precision)
            precision[_OPPORTUNITY_COLUMNS, _OPPORTUNITY_COLUMNS] += penalty
        return np.linalg.inv(precision).astype(np.float64, copy=False)

    def _estimate_prior_precision(self, information: Floats, score: Floats) -> Floats:
        """Return each coefficient's prior precision. The cosines' is by empirical Bayes."""
        parametric_count = len(self.parametric_prior_sd)
        parametric, cosine = slice(parametric_count), slice(parametric_count, None)
        parametric_precision = 1 / self.parametric_prior_sd**2

        # Marginalise the parametric terms (a Schur complement), then decorrelate the cosines.
        cross_information = information[parametric, cosine]
        regression = np.linalg.solve(
            information[parametric, parametric] + np.diag(parametric_precision), cross_information
        )
        eigenvalues, eigenvectors = np.linalg.eigh(
            information[cosine, cosine] - cross_information.T @ regression
        )
        rotated_score = eigenvectors.T @ (score[cosine] - regression.T @ score[parametric])
        likelihood = VarianceMarginalLikelihood.from_scores(
            rotated_score, np.maximum(eigenvalues, 0), MAX_COSINE_SD * self.outcome_scale
        )
        cosine_precision = np.full(len(eigenvalues), 1 / likelihood.variance)
        return np.concatenate([parametric_precision, cosine_precision])

    def _compute_opportunity_penalty(
        self, information: Floats, score: Floats, prior_precision: Floats
    ) -> Floats:
        """Return a [2, 2] precision that shrinks the opportunity terms to 0 if AIC would drop them.

        The shrinkage fades as their Wald statistic grows, and is 0 if they are poorly measured.
        """
        diffuse_precision = prior_precision.copy()
        diffuse_precision[1 : _OPPORTUNITY_COLUMNS.stop] *= _DIFFUSE_PRIOR_FACTOR
        full_covariance = np.linalg.inv(information + np.diag(diffuse_precision))
        covariance = full_covariance[_OPPORTUNITY_COLUMNS, _OPPORTUNITY_COLUMNS]
        if not 0 < np.trace(covariance) < (MAX_SHRINKABLE_ERROR * self.outcome_scale) ** 2:
            return np.zeros((2, 2))
        estimate = (full_covariance @ score)[_OPPORTUNITY_COLUMNS]
        precision = np.linalg.inv(covariance)
        wald_statistic = estimate @ precision @ estimate
        shrinkage = (AIC_THRESHOLD / max(wald_statistic, 1.001 * AIC_THRESHOLD)) ** 2
        return np.asarray(precision * shrinkage / (1 - shrinkage))


def _standardize_column(values: Floats, weights: Floats) -> Floats:
    """Scale `values` to a weighted mean of 0 and variance of 1. `weights` sum to 1."""
    if values.min() == values.max():
        return np.zeros(len(values))
    centered: Floats = values - weights @ values
    return centered / float(np.sqrt(weights @ centered**2))


def _build_cosine_basis(practice: Floats, weights: Floats, cosine_count: int) -> Floats:
    """Return [stages, `cosine_count`] centred cosines of `practice` [stages].

    Amplitudes of 1 / frequency² give the penalty of a cubic smoothing spline. The argument is the
    sum of a log scale and the empirical CDF, so resolution is highest early and where the data are.
    """
    values, inverse = np.unique(practice, return_inverse=True)
    if len(values) < 3:
        return np.zeros((len(practice), cosine_count))
    value_weights = np.bincount(inverse, weights)
    log_scale = np.log(values / values[0]) / np.log(values[-1] / values[0])
    warped = log_scale + np.cumsum(value_weights) - value_weights / 2
    warped = (warped - warped[0]) / (warped[-1] - warped[0])
    frequencies = np.arange(1, cosine_count + 1)
    cosines: Floats = np.cos(np.pi * np.outer(warped, frequencies)) / frequencies**2
    return (cosines - value_weights @ cosines)[inverse]
