"""Fitting any BKT model: recovery, intervals, feature selection, bounds and input errors."""

import json
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import optimize

import forreal
from forreal._utils import limits
from forreal.data.responses import build_response_data
from forreal.data.sequences import group_answers_by_skill
from forreal.models.bkt.fit import fit_log
from forreal.models.bkt.fitting import fit_skills, refit_replicates
from forreal.models.bkt.general import intervals as wald_intervals
from forreal.models.bkt.parameters import Parameters
from forreal.models.bkt.spec import CORE, BktSpec, Feature
from studies import model_family
from tests.models.bkt import reference
from tests.models.bkt.reference import compute_kernel_log_likelihood

ALL_FEATURES = "+".join(reference.FEATURES)
TRUE_VALUES = {
    "forget": {"forget": 0.1},
    "item-guess-slip": {"item_guess": {"a": 0.1, "b": 0.5}, "item_slip": {"a": 0.1, "b": 0.3}},
    "item-learn": {"item_learn": {"a": 0.05, "b": 0.4}},
    "pair-learn": {"pair_learn": {"a": {"a": 0.03, "b": 0.3}, "b": {"a": 0.3, "b": 0.03}}},
    "first-answer-prior": {"prior_if_wrong": 0.4, "prior_if_right": 0.55},
    "ability": {"ability_sd": 1.3},
    "item-difficulty": {"item_difficulty": {"a": -0.7, "b": 0.7}},
    "position": {"position": [-0.7, 0.4, 0.7, -0.4, 0, 0.5, -0.5, 0]},
}


def flatten_leaves(tree, template):
    """Return the entries of `tree` at the key paths of the numbers in `template`."""
    if isinstance(template, dict):
        return [leaf for key in template for leaf in flatten_leaves(tree[key], template[key])]
    return list(tree) if isinstance(template, list) else [tree]


def get_only_skill(fit):
    (skill,) = fit.to_dict()["skills"]
    return skill


def save_and_parse(fit, directory):
    """Return the fit's model file, parsed as strict JSON."""
    path = directory / "model.json"
    fit.save(path)
    return json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def three_skills():
    rng = np.random.default_rng(0)
    frames = [
        reference.simulate_skill(
            reference.DEFAULT_VALUES | TRUE_VALUES[feature], 120, 7, rng, skill=skill
        )
        for skill, feature in {"s": "forget", "t": "item-learn", "u": "ability"}.items()
    ]
    return pl.concat(frames).with_row_index("order")


@pytest.mark.parametrize("feature", TRUE_VALUES)
def test_fit_recovers_true_values_within_intervals(feature):
    truth = TRUE_VALUES[feature]
    length = 16 if feature == "ability" else 8  # short sequences confound ability with knowledge
    frame = reference.simulate_skill(
        reference.DEFAULT_VALUES | truth, 600, length, np.random.default_rng(1), ["a", "b"]
    )
    skill = get_only_skill(forreal.fit(frame, feature))
    expected = np.array(flatten_leaves(truth, truth))
    estimates = np.array(flatten_leaves(skill, truth))
    intervals = skill["intervals"] | skill.get("effect_intervals", {})
    low, high = np.array(flatten_leaves(intervals, truth)).T
    # Widen to three standard errors, since many values are tested.
    margin = (high - low) / 4
    assert np.all((low - margin <= expected) & (expected <= high + margin))
    assert np.all((low <= estimates) & (estimates <= high))
    is_probability = 0 <= expected.min() <= expected.max() < 1
    assert np.all(high - low < (0.2 if is_probability else 0.8))
    assert skill["converged"]
    assert skill["aic"] < get_only_skill(forreal.fit(frame))["aic"]


@pytest.mark.parametrize("feature", TRUE_VALUES)
def test_auto_selects_true_feature(feature):
    counts = model_family.count_selection_outcomes(model_family.CASES[feature], fit_count=8, seed=2)
    assert counts["missed"] <= 1


def test_auto_usually_selects_standard_model_when_true():
    case = model_family.CASES["forget, truly 0"]
    assert model_family.count_selection_outcomes(case, fit_count=40, seed=6)["exact"] >= 24


def test_selection_description_reports_aic_decreases(three_skills):
    selected = forreal.fit(three_skills, "auto").to_dict()["skills"][1]
    standard = forreal.fit(three_skills).to_dict()["skills"][1]
    decreases = dict(re.findall(r"([a-z-]+) lowered AIC by ([\d.]+)", selected["why"]))
    assert set(decreases) == set(selected["model"].split("+"))
    expected = standard["aic"] - selected["aic"]
    assert sum(map(float, decreases.values())) == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("case", ["forget", "item-guess-slip", "position"])
def test_wald_intervals_cover_true_values(case):
    metrics = model_family.measure_recovery(model_family.CASES[case], fit_count=100, seed=2)
    assert all(parameter.coverage >= 0.88 for parameter in metrics.values())
    assert metrics["prior"].median_width == pytest.approx(3.92 * metrics["prior"].rmse, rel=0.25)


def test_krylov_intervals_match_full_hessian_intervals(monkeypatch):
    rng, items = np.random.default_rng(3), [f"i{index}" for index in range(60)]
    values = reference.DEFAULT_VALUES | {"item_difficulty": {item: rng.normal() for item in items}}
    log = forreal.read(reference.simulate_skill(values, 400, 8, rng, items))
    exact = get_only_skill(forreal.fit(log, "item-difficulty"))
    monkeypatch.setattr(wald_intervals, "MAX_VALUE_COUNT", 10)
    approximate = get_only_skill(forreal.fit(log, "item-difficulty"))
    assert "effect_intervals" in exact
    assert "effect_intervals" not in approximate
    for name, interval in exact["intervals"].items():
        assert np.diff(approximate["intervals"][name]) == pytest.approx(np.diff(interval), rel=0.05)


def test_lbfgs_optimum_matches_scipy():
    rng = np.random.default_rng(4)
    values = reference.DEFAULT_VALUES | {"ability_sd": 1, "forget": 0.1}
    log = forreal.read(reference.simulate_skill(values, 150, 7, rng))
    responses = build_response_data(log, group_answers_by_skill(log))

    def compute_loss(point):
        prior, learn, guess, slip_fraction, forget, ability_sd = point
        parameters = Parameters.from_values(
            prior, learn, guess, slip_fraction * (1 - guess), forget=forget, ability_sd=ability_sd
        )
        return -compute_kernel_log_likelihood(responses, parameters)

    bounds = [(1e-6, 1 - 1e-6)] * 5 + [(1e-6, 4)]
    scipy_log_likelihood = max(
        -optimize.minimize(compute_loss, initial_point, bounds=bounds).fun
        for initial_point in rng.uniform(0.05, 0.6, (3, 6))
    )
    assert forreal.fit(log, "ability+forget").log_likelihood >= scipy_log_likelihood - 1e-4


def test_standard_fit_does_not_import_general_optimizer():
    script = (
        "import sys, polars, forreal; "
        "forreal.fit(polars.DataFrame({'student': 'a', 'correct': [0, 1, 1]})); "
        "assert 'forreal.models.bkt.standard.fit' in sys.modules; "
        "assert 'forreal.models.bkt.general' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("model", "free_count"), [("standard", 3), ("forget", 4), ("first-answer-prior", 5)]
)
def test_aic_and_bic_count_free_parameters(three_skills, model, free_count):
    fit = forreal.fit(three_skills, model, fixed={"slip": 0.1})
    assert fit.aic == pytest.approx(2 * 3 * free_count - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(3 * free_count * np.log(840) - 2 * fit.log_likelihood)


@pytest.mark.parametrize("model", ["standard", "auto", ALL_FEATURES])
def test_fixed_values_and_bounds_apply_to_estimates_and_stored_model(three_skills, model, tmp_path):
    small_skill = reference.build_frame(["11"], ["ab"], "thin").with_row_index("order")
    frame = pl.concat([three_skills, small_skill[three_skills.columns]])
    fit = forreal.fit(frame, model, fixed={"slip": 0.05}, bounds={"learn": (0.2, 0.25)})
    document = save_and_parse(fit, tmp_path)
    for skill in fit.to_dict()["skills"] + document["skills"]:
        assert {skill["slip"], *skill.get("item_slip", {}).values()} == {0.05}
        for learn in (skill["learn"], *skill.get("item_learn", {}).values()):
            assert 0.2 <= learn <= 0.25
    assert document["pooled"]["slip"] == 0.05
    assert fit.to_dict()["skills"][0]["intervals"]["slip"] == [0.05, 0.05]


def test_joint_refit_keeps_rare_items_shrunk():
    rng, items = np.random.default_rng(10), [f"i{index}" for index in range(150)]
    values = reference.DEFAULT_VALUES | {"item_difficulty": {item: rng.normal() for item in items}}
    train, test = (reference.simulate_skill(values, 150, 8, rng, items) for _ in range(2))
    baseline_loss, ability_loss = (
        forreal.fit(train, model).predict(test).log_loss
        for model in ("item-guess-slip", "ability+item-guess-slip")
    )
    assert ability_loss < baseline_loss + 0.01


def test_item_guess_plus_slip_is_at_most_one():
    values = reference.DEFAULT_VALUES | {"item_guess": {"a": 0.9}, "item_slip": {"a": 0.9}}
    frame = reference.simulate_skill(values, 300, 8, np.random.default_rng(5))
    skill = get_only_skill(forreal.fit(frame, "item-guess-slip"))
    sums = [skill["item_guess"][item] + skill["item_slip"][item] for item in reference.ITEMS]
    assert 0.95 < max(sums) <= 1


def test_item_effects_use_group_column_if_present(three_skills):
    frame = three_skills.with_columns(kind=pl.col("item").replace({"c": "a"}) + "-type")
    fit = forreal.fit(forreal.read(frame, group="kind"), "item-learn")
    assert set(fit.effects["item"]) == {"a-type", "b-type"}
    with pytest.raises(forreal.InputError, match="no group column"):
        fit.predict(three_skills)


def test_replicate_refits_match_full_search_and_repeat_selection():
    case, spec = model_family.CASES["forget"], BktSpec.parse("forget")
    replicates = model_family.sample_replicates(case, 20, np.random.default_rng(7))
    refits, full_fits = refit_replicates(replicates, spec, case.truth), fit_skills(replicates, spec)
    for index, (refit, full_fit) in enumerate(zip(refits, full_fits, strict=True)):
        responses = replicates.select_skill(index)
        expected = compute_kernel_log_likelihood(responses, full_fit)
        assert compute_kernel_log_likelihood(responses, refit) == pytest.approx(expected, abs=0.01)
    auto_refits = refit_replicates(replicates, BktSpec.parse("auto"), case.truth)
    selected_features = {parameters.features for parameters in auto_refits}
    assert all(Feature.FORGET in features for features in selected_features)
    assert len(selected_features) > 1


@pytest.mark.parametrize("is_shared", [True, False])
def test_joint_refit_detects_shared_ability(is_shared):
    rng, values = np.random.default_rng(8), reference.DEFAULT_VALUES | {"ability_sd": 1.5}
    abilities = rng.normal(size=200) if is_shared else None
    frame = pl.concat(
        reference.simulate_skill(values, 200, 8, rng, skill=skill, abilities=abilities)
        for skill in "stu"
    )
    fit = fit_log(forreal.read(frame), BktSpec.parse("ability"))
    model = fit.predictive_model
    assert model.shared_ability == is_shared
    if is_shared:
        assert model.skills["ability_sd"].mean() == pytest.approx(1.5, abs=0.3)
        assert -forreal.predict(model, frame).log_loss * len(frame) > fit.log_likelihood + 20


@pytest.mark.parametrize("model", ["standard", "auto"])
def test_fit_is_invariant_to_threads_row_order_and_ids(three_skills, model):
    fit = forreal.fit(three_skills, model, jobs=1)
    assert fit.to_dict() == forreal.fit(three_skills, model, jobs=2).to_dict()
    relabeled = three_skills.sample(fraction=1, shuffle=True, seed=0).with_columns(
        pl.col("student").str.reverse(), pl.col("item").replace({"a": "z"})
    )
    actual, expected = forreal.fit(relabeled, model).to_frame(), fit.to_frame()
    assert actual["model"].equals(expected["model"])
    assert actual["log_likelihood"].to_numpy() == pytest.approx(
        expected["log_likelihood"].to_numpy(), abs=1e-3
    )


def test_merged_partition_fits_equal_full_fit(three_skills):
    spec = BktSpec.parse("item-learn")
    first, *others = (
        fit_log(forreal.read(partition), spec)
        for partition in reversed(three_skills.partition_by("skill"))
    )
    merged, expected = first.merge(others), fit_log(forreal.read(three_skills), spec)
    assert merged.skills.equals(expected.skills)
    assert merged.effects.equals(expected.effects)
    assert merged.predictive_model.to_dict() == expected.predictive_model.to_dict()


@pytest.mark.parametrize("model", ["standard", "auto", ALL_FEATURES])
@pytest.mark.parametrize(
    "answers", [["1"], ["0"], ["111", "111"], ["0000"], ["01" * 40], ["1", "0"]]
)
def test_minimal_logs_are_flagged_and_avoid_extreme_predictions(model, answers, tmp_path):
    frame = reference.build_frame(answers, ["ab" * 40] * 2)
    fit = forreal.fit(frame, model)
    skill = get_only_skill(fit)
    assert "thin" in skill["flags"]
    for name, (low, high) in skill["intervals"].items():
        assert 0 <= low <= skill[name] <= high <= (4 if name == "ability_sd" else 1)
    assert "thin" in save_and_parse(fit, tmp_path)["skills"][0]["flags"]
    assert fit.predict(frame).to_frame()["p_correct"].is_between(0.01, 0.99).all()


@pytest.mark.parametrize("answers", [["111", "111"], ["1"]])
def test_small_skill_is_shrunk_toward_pooled_mean(answers):
    def predict_first_answer(large_skill_prior):
        values = reference.DEFAULT_VALUES | {"prior": large_skill_prior}
        large_skill = reference.simulate_skill(values, 150, 6, np.random.default_rng(9))
        small_skill = reference.build_frame(answers, skill="thin")
        fit = fit_log(forreal.read(pl.concat([large_skill.drop("item"), small_skill])))
        assert ["thin" in flags for flags in fit.skills["flags"]] == [False, True]
        model = fit.predictive_model
        assert model.skills[list(CORE)].row(0) == fit.skills[list(CORE)].row(0)  # not shrunk
        return forreal.predict(model, small_skill).to_frame()["p_correct"][0]

    assert 0.1 < predict_first_answer(0.1) < predict_first_answer(0.9) - 0.2 < 0.75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": {"slip": 1.5}}, r"slip cannot be fixed at 1\.5"),
        ({"fixed": {"slip": float("nan")}}, "slip cannot"),
        ({"fixed": {"slip": "0.1"}}, "slip cannot"),
        ({"fixed": {"slpi": 0.1}}, "no parameter 'slpi'"),
        ({"fixed": {"forget": 0.1}}, "Add forget to model="),
        ({"fixed": {"guess": 0.7, "slip": 0.6}}, r"guess \+ slip"),
        ({"fixed": {"slip": 0.5}, "bounds": {"slip": (0, 0.1)}}, "outside its bounds"),
        ({"fixed": [0.1]}, "by parameter name"),
        ({"bounds": {"guess": (0.4, 0.1)}}, "lower first"),
        ({"bounds": {"guess": 0.3}}, "must be a pair"),
        ({"model": "forgte"}, "'forgte' is not a model feature. Did you mean forget"),
        ({"model": "multigs"}, "Did you mean item-guess-slip"),
        ({"model": "item-learn"}, "needs items"),
    ],
)
def test_invalid_option_raises_input_error(options, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.fit(reference.build_frame(["011"]), **options)


def test_pair_limit_rejects_pair_learn_and_excludes_it_from_auto(three_skills, monkeypatch):
    assert "pair-learn" in forreal.fit(three_skills, "auto").to_frame()["why"][0]
    monkeypatch.setattr(limits, "ITEM_PAIRS", limits.Limit(8, "pairs of items"))
    assert "pair-learn" not in forreal.fit(three_skills, "auto").to_frame()["why"][0]
    with pytest.raises(forreal.InputError, match=r"9 pairs of items.* with group="):
        forreal.fit(three_skills, "pair-learn")


def test_declining_accuracy_is_flagged_no_learning_for_every_seed(data_directory):
    log = forreal.read(data_directory / "data/glops/G5.214-exact.txt")
    skills = [get_only_skill(forreal.fit(log, seed=seed)) for seed in range(20)]
    assert skills[0]["slip"] < 0.99
    assert "no-learning" in skills[0]["flags"]
    assert np.ptp([skill["log_likelihood"] for skill in skills]) < 0.01
