"""The outer iteration of the mixed model.

Each iteration solves the generalised least squares (GLS) problem, and then updates what GLS takes
as known: the pseudo-observations, the variance components and the priors of the item terms.
"""

from dataclasses import dataclass, replace

import numpy as np

from forreal._utils.arrays import Bools, Floats
from forreal._utils.simd import LANE_COUNT
from forreal.item_difficulty.mixed_model.curve import CurveBasis
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.gls import (
    GlsEstimates,
    compute_contrast_variances,
    solve_gls,
)
from forreal.item_difficulty.mixed_model.item_slopes import estimate_slope_variance
from forreal.item_difficulty.mixed_model.kalman import KalmanFilter, VarianceComponents
from forreal.item_difficulty.mixed_model.normal_equations import NormalEquations
from forreal.item_difficulty.mixed_model.outcomes import (
    UNINFORMATIVE_VARIANCE,
    CavityStatistics,
    Outcome,
    PseudoObservations,
)
from forreal.item_difficulty.mixed_model.shrinkage import VarianceMarginalLikelihood
from forreal.item_difficulty.mixed_model.variances import fit_variances

# Up to this size the basis is doubled for a design with opportunities, so that each of the two
# curves has as many basis functions as a single curve would.
MAX_ROWS_FOR_DOUBLE_BASIS, MAX_ITEMS_FOR_DOUBLE_BASIS = 1_000_000, 1_000
DIFFUSE_LEVEL_SD = 10.0  # in units of the outcome's scale


@dataclass(frozen=True)
class FitSettings:
    fit_curve: bool = True  # if False, the learning curve is constant
    shrink_items: bool = False  # if True, item effects are random effects rather than fixed
    min_iterations: int = 3
    max_iterations: int = 25
    step_tolerance: float = 0.1  # on the change of the estimates, in standard errors
    max_variance_rows: int = 150_000  # the variance components are fitted to this many rows
    column_block_count: int = 2  # SIMD vectors per row, for the response and the basis functions
    solver_tolerance: float = 1e-3  # of conjugate gradients, in squared standard errors


DEFAULT_SETTINGS = FitSettings()
# For the many fits of a simulation, which need no standard errors.
FAST_SETTINGS = FitSettings(
    min_iterations=2,
    max_iterations=3,
    step_tolerance=np.inf,
    max_variance_rows=5_000,
    column_block_count=1,
    solver_tolerance=0.03,
)


@dataclass(frozen=True, eq=False)
class MixedModelFit:
    """One GLS solution, with the quantities that it was conditioned on."""

    outcome: Outcome
    basis: CurveBasis
    equations: NormalEquations
    pseudo_observations: PseudoObservations
    variances: VarianceComponents
    estimates: GlsEstimates
    curve_covariance: Floats  # [basis functions, basis functions]
    residual: Floats  # [rows]: student effect + noise
    weighted_residual: Floats  # [rows]: V⁻¹ residual

    @property
    def design(self) -> MixedModelDesign:
        return self.outcome.design

    @property
    def item_effect(self) -> Floats:
        """[items]: the item effects, which are not centred."""
        return self.estimates.item_terms[: self.design.item_count, 0]

    @property
    def effect_sensitivity(self) -> Floats:
        """[items, basis functions]: -d item effect / d curve coefficient."""
        return self.estimates.item_terms[: self.design.item_count, 1:]

    @property
    def has_item_slopes(self) -> bool:
        return self.equations.slope_covariate is not None

    @property
    def item_slope(self) -> Floats | None:
        """[items]: each item's gain from learning relative to the average item's, minus 1."""
        if not self.has_item_slopes:
            return None
        return self.estimates.item_terms[self.design.item_count :, 0]

    @property
    def slope_sd(self) -> float:
        return float(self.equations.prior_precision[-1] ** -0.5) if self.has_item_slopes else 0.0

    @property
    def curve(self) -> Floats:
        """[stages]: the learning curve, including the intercept. It falls as students learn."""
        return self.basis.matrix @ self.estimates.curve_coefficients

    def predict_outcomes(self) -> Floats:
        """Return each row's linear predictor for an average student, [rows]."""
        return self.pseudo_observations.value - self.residual

    def predict_student_effects(self) -> Floats:
        """Return the smoothed student effect (the BLUP) at each row, [rows]."""
        noise_variance = self.variances.noise + self.pseudo_observations.extra_variance
        return self.residual - noise_variance * self.weighted_residual

    def compute_cavity_statistics(self) -> CavityStatistics:
        design, diagonal = self.design, self.equations.kalman_filter.precision_diagonal
        item_precision = (
            design.sum_by_item(diagonal) + self.equations.prior_precision[: design.item_count]
        )
        return CavityStatistics(
            self.pseudo_observations, self.weighted_residual, diagonal, item_precision
        )


@dataclass(frozen=True, eq=False)
class _IterationState:
    """What one GLS solve takes as known, and its starting point."""

    pseudo_observations: PseudoObservations
    variances: VarianceComponents
    slope_covariate: Floats | None  # [stages]
    prior_precision: Floats  # [item terms]
    estimates: GlsEstimates


def fit_mixed_model(outcome: Outcome, settings: FitSettings = DEFAULT_SETTINGS) -> MixedModelFit:
    """Iterate to convergence, or for `settings.max_iterations` GLS solves."""
    basis = _build_basis(outcome, settings)
    state = _initialize_state(outcome, basis, settings)
    for iteration in range(1, settings.max_iterations):
        fit = _run_gls(outcome, basis, state, settings.solver_tolerance)
        slope_variance = 0.0
        if iteration > 1 and settings.fit_curve:
            slope_variance = estimate_slope_variance(
                fit.equations.kalman_filter,
                _get_slope_covariate(fit),
                fit.weighted_residual,
                fit.item_slope,
            )
        if (
            iteration >= settings.min_iterations
            and bool(slope_variance) == fit.has_item_slopes
            and _compute_step_size(fit, state.estimates) < settings.step_tolerance
        ):
            return fit
        state = _update_state(fit, settings, slope_variance)
        del fit  # on a large log, two fits at once would double the peak memory
    return _run_gls(outcome, basis, state, settings.solver_tolerance)


def refit_log_times(
    fit: MixedModelFit, log_time: Floats, ignored: Bools
) -> tuple[KalmanFilter, Floats]:
    """Run one iteration from `fit` on other log times [rows], without the `ignored` rows.

    Returns the Kalman filter for the refitted variances, and the residuals [rows].
    """
    extra_variance = np.where(ignored, UNINFORMATIVE_VARIANCE, 0.0)
    observations = PseudoObservations(log_time, extra_variance, ignored)
    equations = fit.equations
    state = _IterationState(
        observations,
        fit.variances,
        equations.slope_covariate,
        equations.prior_precision,
        fit.estimates,
    )
    refit = _run_gls(fit.outcome, fit.basis, state, DEFAULT_SETTINGS.solver_tolerance)
    variances = _refit_variances(
        refit, refit.compute_cavity_statistics(), observations, DEFAULT_SETTINGS.max_variance_rows
    )
    return KalmanFilter.from_variances(fit.design, variances, extra_variance), refit.residual


def refit_with_fixed_students(fit: MixedModelFit) -> MixedModelFit:
    """Run one GLS solve from `fit` with a diffuse prior on each student's level.

    The pseudo-observations stay those of `fit`: updating them would add incidental-parameter bias.
    """
    state = _IterationState(
        fit.pseudo_observations,
        fit.variances._replace(level=(DIFFUSE_LEVEL_SD * fit.outcome.scale) ** 2),
        fit.equations.slope_covariate,
        fit.equations.prior_precision,
        fit.estimates,
    )
    return _run_gls(fit.outcome, fit.basis, state, DEFAULT_SETTINGS.solver_tolerance)


def _build_basis(outcome: Outcome, settings: FitSettings) -> CurveBasis:
    design = outcome.design
    column_count = settings.column_block_count * LANE_COUNT
    if (
        design.opportunity is not None
        and design.row_count <= MAX_ROWS_FOR_DOUBLE_BASIS
        and design.item_count <= MAX_ITEMS_FOR_DOUBLE_BASIS
    ):
        column_count *= 2
    basis = CurveBasis.from_design(design, column_count - 1, outcome.scale)  # 1 for the response
    return basis if settings.fit_curve else basis.to_intercept_only()


def _initialize_state(
    outcome: Outcome, basis: CurveBasis, settings: FitSettings
) -> _IterationState:
    item_count, function_count = outcome.design.item_count, basis.matrix.shape[1]
    naive_difficulty = outcome.compute_naive_difficulty()
    coefficients = np.zeros(function_count)
    item_terms = np.zeros((item_count, 1 + function_count))
    item_terms[:, 0] = naive_difficulty
    item_terms[:, 1] = 1  # the item effects absorb the intercept
    prior_precision = np.zeros(item_count)
    if settings.shrink_items:
        coefficients[0] = naive_difficulty.mean()
        item_terms[:, 0] -= coefficients[0]
        prior_precision += 2 / outcome.scale**2
    return _IterationState(
        pseudo_observations=outcome.initialize_pseudo_observations(),
        variances=outcome.initialize_variances(naive_difficulty),
        slope_covariate=None,
        prior_precision=prior_precision,
        estimates=GlsEstimates(item_terms, coefficients),
    )


def _run_gls(
    outcome: Outcome, basis: CurveBasis, state: _IterationState, tolerance: float
) -> MixedModelFit:
    observations = state.pseudo_observations
    kalman_filter = KalmanFilter.from_variances(
        outcome.design, state.variances, observations.extra_variance
    )
    equations = NormalEquations(kalman_filter, state.slope_covariate, state.prior_precision)
    estimates, curve_covariance = solve_gls(
        equations, basis, observations.value, state.estimates, tolerance
    )
    residual = equations.compute_row_residuals(
        estimates.item_terms[:, 0], basis.matrix @ estimates.curve_coefficients, observations.value
    )
    return MixedModelFit(
        outcome=outcome,
        basis=basis,
        equations=equations,
        pseudo_observations=observations,
        variances=state.variances,
        estimates=estimates,
        curve_covariance=curve_covariance,
        residual=residual,
        weighted_residual=kalman_filter.apply_inverse_covariance(residual),
    )


def _update_state(
    fit: MixedModelFit, settings: FitSettings, slope_variance: float
) -> _IterationState:
    """Update everything but the GLS estimates. A `slope_variance` of 0 removes the item slopes."""
    item_count, cavity = fit.design.item_count, fit.compute_cavity_statistics()
    observations = fit.outcome.update_pseudo_observations(cavity)
    variances = _refit_variances(fit, cavity, observations, settings.max_variance_rows)
    effect_precision = 1 / _estimate_item_variance(fit, cavity) if settings.shrink_items else 0.0

    prior_precision = np.full(item_count, effect_precision)
    item_terms = fit.estimates.item_terms
    if slope_variance:
        slope_covariate = _get_slope_covariate(fit)
        prior_precision = np.concatenate([prior_precision, np.full(item_count, 1 / slope_variance)])
        if not fit.has_item_slopes:
            item_terms = np.concatenate([item_terms, np.zeros_like(item_terms)])
    else:
        slope_covariate = None
        item_terms = item_terms[:item_count]
    estimates = replace(fit.estimates, item_terms=item_terms)
    return _IterationState(observations, variances, slope_covariate, prior_precision, estimates)


def _get_slope_covariate(fit: MixedModelFit) -> Floats:
    """Return the centred curve of the last fit without item slopes, [stages].

    It stays fixed afterwards, because the product of free slopes and a free curve is not
    identified.
    """
    if fit.equations.slope_covariate is not None:
        return fit.equations.slope_covariate
    return fit.curve - float(np.average(fit.curve, weights=fit.design.stage_attempt_counts))


def _refit_variances(
    fit: MixedModelFit, cavity: CavityStatistics, observations: PseudoObservations, max_rows: int
) -> VarianceComponents:
    """Fit the variance components to the first `max_rows` of the updated `observations`.

    Each residual is taken from the leave-one-out estimate of its item's effect, whose variance is
    added to the noise. As in REML, rare items then do not bias the variances downward.
    """
    design = fit.design
    row_count = min(max_rows, design.row_count)
    rows = slice(row_count)
    offsets = np.append(design.offsets[: np.searchsorted(design.offsets, row_count)], row_count)

    effect_precision = cavity.item_precision[design.item[rows]] - cavity.precision_diagonal[rows]
    effect_variance = 1 / np.maximum(effect_precision, 1 / UNINFORMATIVE_VARIANCE)
    residual = observations.value[rows] - fit.pseudo_observations.value[rows] + fit.residual[rows]
    residual += np.where(
        effect_variance < UNINFORMATIVE_VARIANCE, fit.weighted_residual[rows] * effect_variance, 0
    )
    return fit_variances(
        offsets,
        design.stage[rows],
        fit.equations.kalman_filter.time_basis,
        residual,
        observations.extra_variance[rows] + effect_variance,
        fit.variances,
    )


def _estimate_item_variance(fit: MixedModelFit, cavity: CavityStatistics) -> float:
    """Return the empirical Bayes variance of the item effects."""
    information = cavity.item_precision - fit.equations.prior_precision[: fit.design.item_count]
    score = fit.item_effect * cavity.item_precision
    max_sd = 3 * fit.outcome.scale
    return VarianceMarginalLikelihood.from_scores(score, information, max_sd).variance


def _compute_step_size(fit: MixedModelFit, previous: GlsEstimates) -> float:
    """Return the root mean square change from `previous`, in standard errors.

    It is the larger of the change of the centred item effects and half the change of the curve.
    """
    covariance = fit.curve_covariance
    sensitivity = fit.effect_sensitivity - fit.effect_sensitivity.mean(axis=0)
    local_variance = fit.equations.local_covariance[:, 0, 0]
    effect_variance = local_variance + compute_contrast_variances(sensitivity, covariance)
    effect_step = fit.item_effect - previous.item_terms[: fit.design.item_count, 0]
    effect_step -= np.average(effect_step, weights=1 / effect_variance)
    effect_mean_square = float(np.mean(effect_step**2 / effect_variance))

    curve_step = (fit.estimates.curve_coefficients - previous.curve_coefficients)[1:]
    curve_chi_square = float(curve_step @ np.linalg.solve(covariance[1:, 1:], curve_step))
    return float(np.sqrt(max(effect_mean_square, curve_chi_square / len(curve_step) / 4)))
