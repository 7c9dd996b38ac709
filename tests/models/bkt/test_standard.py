"""The standard BKT optimizer: likelihood, grid, optimum, intervals and flags."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

import forreal
from forreal.data.sequences import AnswerSequences, group_answers_by_skill
from forreal.models.bkt.spec import BktSpec
from forreal.models.bkt.standard.fit import fit_standard
from forreal.models.bkt.standard.grid import compute_grid_log_likelihood
from forreal.models.bkt.standard.multistart import compute_log_likelihoods, maximize_likelihood
from studies.intervals import CASES, compute_coverage, simulate_sequences
from tests.models.bkt.reference import sum_over_learning_times

TRUTH = (0.35, 0.12, 0.22, 0.12)
probabilities = st.floats(0.001, 0.999)
answer_lists = st.lists(
    st.lists(st.integers(0, 1), min_size=1, max_size=9), min_size=1, max_size=40
)


def build_sequences(student_answers):
    offsets = np.cumsum([0, *map(len, student_answers)])
    return AnswerSequences.from_single_skill(np.concatenate(student_answers), offsets)


def sum_over_hidden_paths(answers, prior, learn, guess, slip):
    transitions = {(0, 0): 1 - learn, (0, 1): learn, (1, 0): 0, (1, 1): 1}
    emissions = {(0, 0): 1 - guess, (0, 1): guess, (1, 0): slip, (1, 1): 1 - slip}
    return math.log(
        sum(
            (prior if path[0] else 1 - prior)
            * math.prod(transitions[pair] for pair in itertools.pairwise(path))
            * math.prod(emissions[pair] for pair in zip(path, answers, strict=True))
            for path in itertools.product((0, 1), repeat=len(answers))
        )
    )


def maximize_with_scipy(sequences, initial_point, fixed=None):
    """Return the maximum log-likelihood by L-BFGS-B. `fixed` maps parameter indices to values."""
    bounds = [(1e-9, 1 - 1e-9)] * 4
    for parameter, value in (fixed or {}).items():
        bounds[parameter] = (value, value)
    result = minimize(
        lambda point: -compute_log_likelihoods(sequences, [point])[0], initial_point, bounds=bounds
    )
    return -result.fun


@given(answer_lists, probabilities, st.just(0.0) | probabilities, probabilities, probabilities)
def test_likelihood_equals_sum_over_hidden_paths(student_answers, prior, learn, guess, slip):
    point = (prior, learn, guess, slip)
    expected = sum(sum_over_hidden_paths(answers, *point) for answers in student_answers)
    (actual,) = compute_log_likelihoods(build_sequences(student_answers), [point])
    assert actual == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("learn", [0.0, 1e-9, 0.1, 0.999])
@pytest.mark.parametrize(
    "answers",
    [
        [1] * 2000 + [0] * 2000,
        [0] * 2000 + [1] * 2000,
        np.random.default_rng(0).integers(0, 2, 1_000_000),
    ],
    ids=["correct-then-incorrect", "incorrect-then-correct", "million-random"],
)
def test_likelihood_is_exact_for_long_sequences(answers, learn):
    point = (0.4, learn, 0.2, 0.1)
    (actual,) = compute_log_likelihoods(build_sequences([answers]), [point])
    assert actual == pytest.approx(sum_over_learning_times(answers, *point), rel=1e-10)


@pytest.mark.parametrize("length", [3, 40])
def test_grid_equals_pointwise_likelihood(length):
    sequences = simulate_sequences(TRUTH, np.full((1, 300), length), np.random.default_rng(1))
    values = np.array([0.005, 0.3, 0.5, 0.81, 0.995])
    expected = compute_log_likelihoods(sequences, list(itertools.product(values, repeat=4)))
    actual = compute_grid_log_likelihood(sequences, values).ravel()
    np.testing.assert_allclose(actual, expected, rtol=1e-11)


@pytest.mark.parametrize("seed", range(5))
def test_optimum_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    sequences = simulate_sequences(TRUTH, rng.integers(1, 25, (1, 300)), rng)
    optima = maximize_likelihood(sequences)
    assert optima.converged.all()
    expected = maximize_with_scipy(sequences, TRUTH)
    assert optima.log_likelihood[0] == pytest.approx(expected, abs=1e-4)
    reevaluated = compute_log_likelihoods(sequences, optima.parameters)
    assert reevaluated == pytest.approx(optima.log_likelihood)


def test_interval_endpoints_match_profile_likelihood_threshold():
    sequences = simulate_sequences(TRUTH, np.full((1, 2000), 8), np.random.default_rng(2))
    estimates = fit_standard(sequences)
    for parameter, side in itertools.product(range(4), range(2)):
        fixed = {parameter: estimates.core_intervals[0, parameter, side]}
        profile = maximize_with_scipy(sequences, estimates.core_values[0, :4], fixed)
        # 1.96**2 / 2, or slightly more where the sandwich variance exceeds the model's.
        assert 1.88 < estimates.log_likelihood[0] - profile < 2.2


@pytest.mark.parametrize("case", ["8 answers", "learn = 0", "students differ"])
def test_intervals_have_nominal_coverage_for_every_parameter(case):
    coverage = compute_coverage(CASES[case], fit_count=4000, seed=3)
    # Only one end can miss a true value of 0, so its nominal coverage is 97.5%.
    expected = np.where(np.array(CASES[case].truth) == 0, 0.975, 0.95)
    # The Monte Carlo standard error is 0.0034, and the intervals are slightly conservative.
    assert (coverage > expected - 0.01).all()
    assert (coverage < expected + 0.015).all()


def test_fit_respects_fixed_values_and_bounds():
    sequences = simulate_sequences(TRUTH, np.full((1, 500), 8), np.random.default_rng(4))
    spec = BktSpec.parse(fixed={"slip": 0.2}, bounds={"guess": (0, 0.1)})
    estimates = fit_standard(sequences, spec)
    assert estimates.core_values[0, 2:4] == pytest.approx([0.1, 0.2], abs=1e-6)
    assert estimates.core_intervals[0, 3].tolist() == [0.2, 0.2]
    assert estimates.core_intervals[0, 2, 1] == 0.1
    assert estimates.parameter_count.tolist() == [3]
    assert "boundary" in estimates.flags[0]


def test_guess_plus_slip_is_at_most_one():
    infeasible = (0.1, 0.3, 0.9, 0.8)
    sequences = simulate_sequences(infeasible, np.full((1, 500), 8), np.random.default_rng(5))
    assert maximize_likelihood(sequences).parameters[0, 2:].sum() <= 1


def test_fit_is_invariant_to_student_order():
    rng = np.random.default_rng(6)
    student_answers = [rng.integers(0, 2, length) for length in rng.integers(1, 30, 200)]
    expected = fit_standard(build_sequences(student_answers))
    actual = fit_standard(build_sequences(student_answers[::-1]))
    assert np.array_equal(actual.core_values, expected.core_values)
    assert np.array_equal(actual.intervals, expected.intervals)


@pytest.mark.parametrize("student_answers", [[[1]], [[0]], [[1, 1, 1]] * 2, [[0, 1]] * 500])
def test_insufficient_data_is_flagged_and_intervals_stay_in_range(student_answers):
    estimates = fit_standard(build_sequences(student_answers))
    assert "thin" in estimates.flags[0]
    assert ((estimates.intervals >= 0) & (estimates.intervals <= 1)).all()
    assert estimates.log_likelihood[0] == pytest.approx(0, abs=1e-3)


def test_flags_distinguish_learning_from_random_answers():
    lengths, rng = np.full((1, 1000), 8), np.random.default_rng(7)
    assert fit_standard(simulate_sequences(TRUTH, lengths, rng)).flags == [()]
    estimates = fit_standard(simulate_sequences((0.5, 0, 0.5, 0.5), lengths, rng))
    assert {"no-learning", "two-optima"} <= set(estimates.flags[0])


def test_glops_fits_reach_best_known_likelihood(data_directory):
    for row in pl.read_csv(data_directory / "reference/glops.csv").to_dicts():
        answers = group_answers_by_skill(forreal.read(data_directory / "data/glops" / row["file"]))
        (log_likelihood,) = maximize_likelihood(answers.sequences).log_likelihood
        assert log_likelihood > row["log_likelihood"] - 0.01


def test_assistments_fits_reach_best_known_likelihood(data_directory):
    log = forreal.read(data_directory / "data/assistments/builder_train.csv")
    answers = group_answers_by_skill(log)
    optima = maximize_likelihood(answers.sequences)
    log_likelihoods = dict(zip(answers.skill_names, optima.log_likelihood, strict=True))
    for row in pl.read_csv(data_directory / "reference/builder_train.csv").to_dicts():
        assert log_likelihoods[str(row["skill"])] > row["log_likelihood"] - 0.1
