"""Penalized generalized least squares (GLS) for the item terms and the learning curve.

The covariance V of the residuals is fixed. The penalties are Gaussian priors on the coefficients.

By the Frisch-Waugh-Lovell theorem, the item terms are first partialled out of the response and of
every basis function of the curve, in one block solve. A small dense system then gives the curve.
"""

from dataclasses import dataclass

import numpy as np

from forreal._utils.arrays import Floats
from forreal.item_difficulty.mixed_model.conjugate_gradients import solve_conjugate_gradients
from forreal.item_difficulty.mixed_model.curve import CurveBasis
from forreal.item_difficulty.mixed_model.normal_equations import NormalEquations


@dataclass(frozen=True, eq=False)
class GlsEstimates:
    """The parameters of the model's mean."""

    # [item terms, 1 + basis functions]. Column 0 holds the estimates. Column 1 + j holds the
    # regression of basis function j on the item terms: -d estimate / d curve_coefficients[j].
    item_terms: Floats
    curve_coefficients: Floats  # [basis functions]


def solve_gls(
    equations: NormalEquations,
    basis: CurveBasis,
    response: Floats,
    initial: GlsEstimates,
    tolerance: float,
) -> tuple[GlsEstimates, Floats]:
    """Return the estimates for `response` [rows], and the covariance of the curve's coefficients.

    Conjugate gradients start from `initial`. They stop when their last step, in squared standard
    errors, is under `tolerance` * sqrt(item_count). For a basis function, the limit also includes
    `tolerance` times its residual sum of squares.
    """
    # Column 0 is the response minus the initial curve, so that `initial` nearly solves it.
    stage_columns = np.column_stack([-basis.matrix @ initial.curve_coefficients, basis.matrix])
    item_terms = initial.item_terms.copy()
    residual, cross_products = equations.compute_residual(item_terms, stage_columns, response)
    absolute_tolerance = tolerance * np.sqrt(equations.design.item_count)

    def has_converged(latest_reduction: Floats, total_reduction: Floats) -> bool:
        basis_sums_of_squares = np.diagonal(cross_products)[1:] - total_reduction[1:]
        basis_tolerances = absolute_tolerance + tolerance * basis_sums_of_squares
        return bool(
            latest_reduction[0] < absolute_tolerance
            and (latest_reduction[1:] < basis_tolerances).all()
        )

    reduction = solve_conjugate_gradients(equations, item_terms, residual, has_converged)
    partialled_products = cross_products - reduction
    information = partialled_products[1:, 1:]
    score = partialled_products[1:, 0] + information @ initial.curve_coefficients
    covariance = basis.compute_posterior_covariance(information, score)
    coefficients = covariance @ score
    item_terms[:, 0] -= item_terms[:, 1:] @ (coefficients - initial.curve_coefficients)
    return GlsEstimates(item_terms, coefficients), covariance


def compute_contrast_variances(contrasts: Floats, covariance: Floats) -> Floats:
    """Return diag(C `covariance` C') for C = `contrasts` [contrasts, coefficients]."""
    variances: Floats = ((contrasts @ covariance) * contrasts).sum(axis=1)
    return np.maximum(variances, 0)
