"""The mixed model's algorithms, against dense linear algebra and general-purpose references."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import multivariate_normal

import forreal
from forreal.item_difficulty.mixed_model.conjugate_gradients import solve_conjugate_gradients
from forreal.item_difficulty.mixed_model.fit import fit_mixed_model
from forreal.item_difficulty.mixed_model.kalman import (
    EARLY_WALK_MIDPOINT,
    KalmanFilter,
    VarianceComponents,
    build_time_basis,
    compute_student_variance,
)
from forreal.item_difficulty.mixed_model.shrinkage import VarianceMarginalLikelihood
from forreal.item_difficulty.mixed_model.standard_errors import compute_item_standard_errors
from forreal.item_difficulty.mixed_model.variances import fit_variances
from forreal.item_difficulty.position_codes import PositionCodes, count_opportunities
from forreal.item_difficulty.preparation import prepare_difficulty_data
from forreal.stats.graph import find_connected_components
from studies.difficulty import ANSWER_SCENARIO

VARIANCES = VarianceComponents(0.7, 0.5, 0.3, 0.2, 0.6, 0.1, 0.4)
ITEM_COUNT = 8


def simulate_outcome(student_count=40, policy="window:4", **item_settings):
    scenario = forreal.scenario("diverse").changed(
        students=student_count,
        stopping={"mean_items": 9},
        items={"count": ITEM_COUNT} | item_settings,
    )
    return prepare_difficulty_data(forreal.simulate(scenario, policy=policy, seed=1).log).outcome


def build_student_covariance(position, last_position, variances):
    x = np.log(position) / np.log(last_position)
    earlier = np.minimum.outer(position, position)
    return (
        variances.noise * np.eye(len(x))
        + variances.level
        + variances.diverging_slope * np.outer(x, x)
        + variances.converging_slope * np.outer(1 - x, 1 - x)
        + variances.early_walk * (earlier - 1) / (earlier + EARLY_WALK_MIDPOINT)
        + variances.log_walk * np.log(earlier) / np.log(last_position)
        + variances.linear_walk * (earlier - 1) / last_position
    )


def build_dense_covariance(design, variances, extra_variance):
    blocks = (
        build_student_covariance(positions, design.position.max(), variances)
        for positions in np.split(design.position[design.stage], design.offsets[1:-1])
    )
    return block_diag(*blocks) + np.diag(extra_variance)


def test_kalman_filter_matches_dense_inverse():
    design, rng = simulate_outcome().design, np.random.default_rng(0)
    extra_variance, residual = rng.exponential(size=(2, design.row_count))
    covariance = build_dense_covariance(design, VARIANCES, extra_variance)
    kalman_filter = KalmanFilter.from_variances(design, VARIANCES, extra_variance)

    weighted_residual = kalman_filter.apply_inverse_covariance(residual)
    assert weighted_residual == pytest.approx(np.linalg.solve(covariance, residual))
    assert kalman_filter.precision_diagonal == pytest.approx(np.diag(np.linalg.inv(covariance)))
    cholesky_diagonal = np.diag(np.linalg.cholesky(covariance))
    assert kalman_filter.innovation_precision == pytest.approx(cholesky_diagonal**-2)
    innovations = kalman_filter.compute_innovations(residual)
    assert kalman_filter.reconstruct_residuals(innovations) == pytest.approx(residual)
    expected_variance = np.diag(covariance) - VARIANCES.noise - extra_variance
    student_variance = compute_student_variance(design, VARIANCES)[design.stage]
    assert student_variance == pytest.approx(expected_variance)


def test_fisher_scoring_reaches_maximum_of_general_optimizer():
    student_count, position = 1500, np.arange(1.0, ITEM_COUNT + 1)
    covariance = build_student_covariance(position, ITEM_COUNT, VARIANCES)
    rng = np.random.default_rng(2)
    residuals = rng.multivariate_normal(np.zeros(ITEM_COUNT), covariance, student_count)

    def compute_negative_log_likelihood(variances):
        covariance = build_student_covariance(position, ITEM_COUNT, VarianceComponents(*variances))
        return -multivariate_normal(cov=covariance).logpdf(residuals).sum()

    bounds = [(0.01, 9)] + [(0, 9)] * 6
    reference = minimize(compute_negative_log_likelihood, VARIANCES, bounds=bounds)
    estimate = fit_variances(
        offsets=np.arange(student_count + 1) * ITEM_COUNT,
        stage=np.tile(np.arange(ITEM_COUNT, dtype=np.int32), student_count),
        time_basis=build_time_basis(simulate_outcome().design),
        residual=residuals.ravel(),
        extra_variance=np.zeros(residuals.size),
        initial=VarianceComponents(noise=3.0, level=0.1),
    )
    assert compute_negative_log_likelihood(estimate) < reference.fun + 0.5


def test_conjugate_gradients_solve_linearly_dependent_right_hand_sides():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(60, 30))
    matrix, right_hand_sides = factor.T @ factor, rng.normal(size=(30, 4))
    right_hand_sides[:, 2], right_hand_sides[:, 3] = right_hand_sides[:, 0], 0
    system = SimpleNamespace(
        matvec=lambda vectors: matrix @ vectors,
        apply_preconditioner=lambda residual: residual / np.diag(matrix)[:, None],
    )
    solution = np.zeros_like(right_hand_sides)
    reduction = solve_conjugate_gradients(
        system, solution, right_hand_sides.copy(), lambda latest, _: latest.max() < 1e-16
    )
    expected = np.linalg.solve(matrix, right_hand_sides)
    assert solution == pytest.approx(expected, abs=1e-7)
    assert reduction == pytest.approx(right_hand_sides.T @ expected, abs=1e-7)


@pytest.mark.parametrize("slope_sd", [0, 0.6])
def test_effects_and_standard_errors_match_dense_gls(slope_sd):
    fit = fit_mixed_model(simulate_outcome(250, policy="random-share:0.5", slope={"sd": slope_sd}))
    design, equations, observations = fit.design, fit.equations, fit.pseudo_observations
    assert fit.has_item_slopes == bool(slope_sd)
    item_matrix = np.eye(ITEM_COUNT)[design.item]
    if slope_sd:
        slope_matrix = item_matrix * equations.slope_covariate[design.stage, None]
        item_matrix = np.hstack([item_matrix, slope_matrix])
    precision = np.linalg.inv(
        build_dense_covariance(design, fit.variances, observations.extra_variance)
    )
    inverse = np.linalg.inv(
        item_matrix.T @ precision @ item_matrix + np.diag(equations.prior_precision)
    )
    estimator = (inverse @ item_matrix.T @ precision)[:ITEM_COUNT]
    expected_effect = estimator @ (observations.value - fit.curve[design.stage])
    assert fit.item_effect == pytest.approx(expected_effect, abs=1e-3)

    centering = np.eye(ITEM_COUNT) - 1 / ITEM_COUNT
    sensitivity = estimator @ fit.basis.matrix[design.stage]
    covariance = (
        inverse[:ITEM_COUNT, :ITEM_COUNT] + sensitivity @ fit.curve_covariance @ sensitivity.T
    )
    standard_errors = compute_item_standard_errors(
        fit, lambda values: centering @ values, np.full(ITEM_COUNT, float(ITEM_COUNT))
    )
    ratio = standard_errors / np.sqrt(np.diag(centering @ covariance @ centering))
    # The estimate is the larger of this and the cluster-robust error, and is partly Monte Carlo.
    assert ratio.min() > 0.95 and np.median(ratio) < 1.05


def test_marginal_likelihood_recovers_sd_of_noisy_effects():
    rng = np.random.default_rng(3)
    information = rng.uniform(1, 30, 4000)
    noise = rng.normal(size=4000) * information**0.5
    null_likelihood = VarianceMarginalLikelihood.from_scores(noise, information, 3)
    assert null_likelihood.likelihood_ratio_statistic < 6
    score = rng.normal(0, 0.4, 4000) * information + noise
    likelihood = VarianceMarginalLikelihood.from_scores(score, information, 3)
    assert likelihood.variance**0.5 == pytest.approx(0.4, rel=0.1)


def test_connected_components_match_scipy():
    node, hyperedge = np.random.default_rng(0).integers(200, size=(2, 250), dtype=np.int32)
    incidence = coo_array((np.ones(250), (node, hyperedge)), shape=(200, 200))
    _, labels = connected_components(incidence @ incidence.T, directed=False)
    _, smallest_nodes = np.unique(labels, return_index=True)
    assert np.array_equal(find_connected_components(node, hyperedge, 200), smallest_nodes[labels])


def test_opportunities_restart_per_skill_and_use_mid_ranks():
    position, skill = np.array([1, 3, 3, 3, 5, 1, 2.0]), np.array([0, 0, 1, 0, 0, 0, 1], np.int32)
    opportunities = count_opportunities(np.array([0, 5, 7]), position, skill)
    assert opportunities.tolist() == [1, 2.5, 1, 2.5, 4, 1, 1]


def test_position_codes_bin_late_positions_within_one_percent():
    position = np.arange(1.0, 100_000)
    encoded = PositionCodes.from_positions(position)
    assert len(encoded.values) < 1000
    assert encoded.values[encoded.codes] == pytest.approx(position, rel=0.008)


def test_design_prefix_is_representative_despite_duplicate_students():
    scenario = ANSWER_SCENARIO.changed(students=5000, items={"count": 3})
    outcome = prepare_difficulty_data(forreal.simulate(scenario, policy="ordered").log).outcome
    error_counts = outcome.smoothed_error.reshape(-1, 3).sum(axis=1)
    assert error_counts[:200].mean() == pytest.approx(error_counts.mean(), abs=0.05)
    assert error_counts[:200].std() == pytest.approx(error_counts.std(), abs=0.05)
