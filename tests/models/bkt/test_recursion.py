"""The general likelihood, its derivatives, prediction and sampling, against `reference`."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import forreal
from forreal._utils.simd import LANE_COUNT
from forreal.data.responses import ResponseData, build_response_data
from forreal.data.sequences import AnswerSequences, group_answers_by_skill
from forreal.models.bkt.general.finite_differences import compute_finite_differences
from forreal.models.bkt.general.fitter import SkillFitter
from forreal.models.bkt.general.likelihood import allocate_workspace, evaluate_likelihood
from forreal.models.bkt.general.transform import to_unconstrained
from forreal.models.bkt.parameters import CORE_SIZE, Parameters
from forreal.models.bkt.sampling import sample_responses
from forreal.models.bkt.scoring import predict_responses
from forreal.models.bkt.spec import BktSpec
from forreal.models.bkt.standard.box import GUESS, SLIP
from forreal.models.design import StoppingRule
from tests.models.bkt import reference
from tests.models.bkt.reference import compute_kernel_log_likelihood

parametrize_models = pytest.mark.parametrize("model", reference.MODELS)


def build_kernel_inputs(values, frame):
    log = forreal.read(frame)
    (parameters,) = (
        reference.build_model({"s": values}).pack_for_log(log, pl.Series(["s"])).unpack()
    )
    return build_response_data(log, group_answers_by_skill(log)), parameters


def build_single_sequence(answers):
    offsets = np.array([0, len(answers)])
    return ResponseData(AnswerSequences.from_single_skill(np.array(answers), offsets))


def draw_answers_and_items(rng, student_count, max_length):
    lengths = rng.integers(1, max_length + 1, student_count)
    answers = [rng.integers(2, size=length).tolist() for length in lengths]
    return answers, [rng.choice([*reference.ITEMS, "new"], length).tolist() for length in lengths]


def prepare_model(responses, features):
    return SkillFitter(responses, BktSpec(features)).prepare_model(int(features))


def compute_reference_likelihood(values, answers, items, known_position=None):
    node_likelihoods = reference.enumerate_hidden_paths(values, answers, items, known_position)
    return node_likelihoods @ reference.WEIGHTS


def compute_gradient(responses, parameters):
    """Return the kernel's gradient, and a mask of the free parameters."""
    transform, sequences = prepare_model(responses, parameters.features)
    assert np.array_equal(transform.keys, parameters.keys)
    workspace = allocate_workspace(sequences, int(parameters.features), len(transform.keys))
    workspace.values[:] = parameters.values[:, None]
    evaluate_likelihood(sequences, workspace, np.empty((1, LANE_COUNT)))
    return workspace.gradient[:, 0], transform.low < transform.high


def compute_perturbed_log_likelihood(responses, parameters, perturbation):
    perturbed = Parameters(parameters.features, parameters.keys, parameters.values + perturbation)
    return compute_kernel_log_likelihood(responses, perturbed)


def compute_central_difference(responses, parameters, index, step=1e-6):
    perturbation = step * (np.arange(len(parameters.values)) == index)
    upper = compute_perturbed_log_likelihood(responses, parameters, perturbation)
    lower = compute_perturbed_log_likelihood(responses, parameters, -perturbation)
    return (upper - lower) / (2 * step)


@parametrize_models
def test_likelihood_equals_sum_over_hidden_paths(model):
    rng = np.random.default_rng(1)
    values = reference.draw_values(model, rng)
    answers, items = draw_answers_and_items(rng, student_count=12, max_length=5)
    answers, items = answers + answers[:3], items + items[:3]  # duplicates are merged
    expected = sum(
        np.log(compute_reference_likelihood(values, *sequence))
        for sequence in zip(answers, items, strict=True)
    )
    responses, parameters = build_kernel_inputs(values, reference.build_frame(answers, items))
    assert compute_kernel_log_likelihood(responses, parameters) == pytest.approx(expected, abs=1e-9)
    p_correct = predict_responses(responses, parameters)
    p_observed = np.where(responses.sequences.answers, p_correct, 1 - p_correct)
    assert np.log(p_observed).sum() == pytest.approx(expected, abs=1e-9)


@parametrize_models
def test_mastery_equals_posterior_over_hidden_paths(model):
    values = reference.draw_values(model, np.random.default_rng(2))
    answers, items = [0, 1, 1, 0], ["a", "b", "new", "a"]
    prediction = forreal.predict(
        reference.build_model({"s": values}), reference.build_frame([answers], [items])
    )

    def compute_p_known(position, observed_count):
        observed = answers[:observed_count]
        joint = compute_reference_likelihood(values, observed, items, position)
        return joint / compute_reference_likelihood(values, observed, items)

    rows = prediction.to_frame()
    expected_before = [compute_p_known(position, position) for position in range(4)]
    expected_after = [compute_p_known(position, position + 1) for position in range(4)]
    assert rows["p_known_before"].to_list() == pytest.approx(expected_before)
    assert rows["p_known_after"].to_list() == pytest.approx(expected_after)
    (mastery,) = prediction.mastery().iter_rows(named=True)
    assert mastery["p_known"] == pytest.approx(compute_p_known(4, 4))
    assert mastery["practice_left"] == pytest.approx((1 - compute_p_known(4, 4)) / values["learn"])


@pytest.mark.parametrize("is_shared", [True, False])
def test_ability_posterior_transfers_across_skills_only_if_shared(is_shared):
    rng = np.random.default_rng(3)
    skills = {name: reference.draw_values("ability", rng) for name in "st"}
    frame = pl.concat(
        [reference.build_frame(["111"], skill="s"), reference.build_frame(["1"], skill="t")]
    )
    weights = reference.WEIGHTS
    if is_shared:
        weights = weights * reference.enumerate_hidden_paths(skills["s"], [1, 1, 1], "aaa")
    expected = weights @ reference.enumerate_hidden_paths(skills["t"], [1], "a") / weights.sum()
    prediction = forreal.predict(reference.build_model(skills, shared_ability=is_shared), frame)
    assert prediction.to_frame()["p_correct"][-1] == pytest.approx(expected)


@parametrize_models
@pytest.mark.parametrize(
    ("student_count", "max_length"), [(40, 6), (3, 700)], ids=["unscaled", "scaled"]
)
def test_gradient_matches_finite_differences(model, student_count, max_length):
    rng = np.random.default_rng(4)
    log = forreal.read(
        reference.build_frame(*draw_answers_and_items(rng, student_count, max_length))
    )
    responses = build_response_data(log, group_answers_by_skill(log))
    features = BktSpec.parse(model).features
    transform, _ = prepare_model(responses, features)
    values = rng.uniform(0.05, 0.45, len(transform.keys)) * (transform.low < transform.high)
    parameters = Parameters(features, transform.keys, values)
    gradient, is_free = compute_gradient(responses, parameters)
    expected = [
        compute_central_difference(responses, parameters, index)
        for index in np.flatnonzero(is_free)
    ]
    assert gradient[is_free] == pytest.approx(expected, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("model", ["forget", "item-guess-slip+item-learn+pair-learn+position"])
def test_hessian_vector_products_and_scores_match_finite_differences(model):
    rng = np.random.default_rng(5)
    values = reference.draw_values(model, rng)
    frame = reference.simulate_skill(values, 80, 4, rng, ["a", "b"])
    responses, parameters = build_kernel_inputs(values, frame)
    transform, sequences = prepare_model(responses, parameters.features)
    core = parameters.values[None, :CORE_SIZE]
    (center,) = to_unconstrained(transform, core, transform.keys, parameters.values)
    direction = rng.normal(size=len(center))
    derivatives = compute_finite_differences(
        sequences, transform, int(parameters.features), center, direction[None]
    )
    step = 1e-4
    lower, middle, upper = (
        compute_perturbed_log_likelihood(responses, parameters, offset * derivatives.values[0])
        for offset in (-step, 0, step)
    )
    curvature = derivatives.hessian_vector_products[0] @ direction
    assert curvature == pytest.approx((2 * middle - lower - upper) / step**2, rel=1e-3)
    total_score = derivatives.scores[0] @ sequences.student_counts
    assert total_score == pytest.approx((upper - lower) / (2 * step), rel=1e-3)


@pytest.mark.parametrize(
    "overrides",
    [{}, {"forget": 0.01}, {"ability_sd": 1.0}, {"learn": 0.0}, {"learn": 0.0, "ability_sd": 0.5}],
    ids=str,
)
@pytest.mark.parametrize("first_answer", [1, 0])
def test_scaling_recovers_state_after_underflow(overrides, first_answer):
    values = reference.DEFAULT_VALUES | overrides
    answers = [first_answer] * 2000 + [1 - first_answer] * 2000
    expected = reference.run_log_space_forward(values, answers)
    responses, parameters = build_single_sequence(answers), Parameters.from_values(**values)
    actual = compute_kernel_log_likelihood(responses, parameters)
    assert actual == pytest.approx(expected, rel=1e-11)
    gradient, _ = compute_gradient(responses, parameters)
    expected_derivative = compute_central_difference(responses, parameters, GUESS)
    assert gradient[GUESS] == pytest.approx(expected_derivative, rel=1e-5)
    if "ability_sd" not in overrides:  # prediction floors the ability weights, so it differs there
        model = reference.build_model({"s": values})
        log_loss = forreal.predict(model, reference.build_frame([answers])).log_loss
        assert -log_loss * len(answers) == pytest.approx(expected, rel=1e-11)


def test_scaling_is_exact_at_extreme_parameters():
    values = reference.DEFAULT_VALUES | {"guess": 1e-10, "ability_sd": 4.0}
    answers = [1] * 300 + [0] * 6000
    responses, parameters = build_single_sequence(answers), Parameters.from_values(**values)
    expected = reference.run_log_space_forward(values, answers)
    assert compute_kernel_log_likelihood(responses, parameters) == pytest.approx(expected, rel=1e-9)
    gradient, is_free = compute_gradient(responses, parameters)
    assert np.isfinite(gradient[is_free]).all()
    expected_derivative = compute_central_difference(responses, parameters, SLIP)
    assert gradient[SLIP] == pytest.approx(expected_derivative, rel=1e-4)


def test_likelihood_is_exact_for_million_answer_sequence():
    p_correct = np.repeat([0.9, 0.2], 500_000)
    answers = (np.random.default_rng(6).random(len(p_correct)) < p_correct) * 1
    expected = pytest.approx(
        reference.sum_over_learning_times(answers, **reference.DEFAULT_VALUES), 1e-9
    )
    parameters = Parameters.from_values(**reference.DEFAULT_VALUES)
    assert compute_kernel_log_likelihood(build_single_sequence(answers), parameters) == expected
    frame = pl.DataFrame({"student": "one", "correct": answers})
    prediction = forreal.predict(reference.build_model({"all": reference.DEFAULT_VALUES}), frame)
    assert -prediction.log_loss * len(answers) == expected
    assert forreal.fit(frame, fixed=reference.DEFAULT_VALUES).log_likelihood == expected


@parametrize_models
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_predictions_depend_only_on_earlier_attempts(model, seed):
    rng = np.random.default_rng(seed)
    fitted_model = reference.build_model({name: reference.draw_values(model, rng) for name in "st"})
    frame = reference.build_mixed_responses(rng, student_count=2)
    attempt = frame.row(rng.integers(len(frame)), named=True)
    flip_mask = (pl.col("attempt") == attempt["attempt"]).cast(pl.Int64)
    original, flipped = (
        forreal.predict(fitted_model, rows).to_frame()
        for rows in (frame, frame.with_columns(pl.col("correct") ^ flip_mask))
    )
    is_unaffected = (frame["student"] != attempt["student"]) | (frame["order"] <= attempt["order"])
    columns = ["p_correct", "p_known_before"]
    assert original.filter(is_unaffected)[columns].equals(flipped.filter(is_unaffected)[columns])
    assert not original["p_known_after"].equals(flipped["p_known_after"])


@parametrize_models
def test_sampled_pattern_frequencies_match_likelihood(model):
    rng, items, replicate_count = np.random.default_rng(7), ["b", "a", "a", "c"], 40_000
    values = reference.draw_values(model, rng)
    design, parameters = build_kernel_inputs(values, reference.build_frame(["0000"], [items]))
    replicates = sample_responses(parameters, design, replicate_count, rng)
    counts = np.bincount(replicates.sequences.answers.reshape(-1, 4) @ [8, 4, 2, 1], minlength=16)
    expected_counts = [
        replicate_count * compute_reference_likelihood(values, pattern, items)
        for pattern in itertools.product((0, 1), repeat=4)
    ]
    assert stats.chisquare(counts, expected_counts).pvalue > 0.001


def test_replicates_follow_stopping_rule_and_use_donor_items():
    frame = reference.build_frame(["0", "000"], ["a", "bcc"])
    design, parameters = build_kernel_inputs(reference.DEFAULT_VALUES, frame)
    # The columns are streaks, from two incorrect answers to two correct ones.
    hazards = np.tile([0.0, 0.0, 0.0, 0.0, 1.0], (6, 1))
    stopping_rule = StoppingRule(hazards, np.zeros(len(design.sequences.offsets) - 1, bool))
    replicates = sample_responses(parameters, design, 200, np.random.default_rng(8), stopping_rule)
    assert replicates.skill_count == 200
    assert np.array_equal(replicates.items, design.items[replicates.sources])
    for sequence, (start, stop) in enumerate(itertools.pairwise(replicates.sequences.offsets)):
        answers = "".join(map(str, replicates.sequences.answers[start:stop]))
        assert "11" not in answers[:-1]
        assert answers.endswith("11") or len(answers) == 6
        assert replicates.items[start:stop][:3].tolist() == [sequence % 2, 2, 2][: len(answers)]
