import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import forreal
from forreal.models.pfa.regression import PARAMETER_NAMES, PRIOR_PRECISION
from studies.pfa import TRUTH, Case

HAND_WRITTEN = {
    "format": "forreal-model",
    "format_version": 1,
    "family": "pfa",
    "skills": [{"skill": "s", "intercept": -1, "success_slope": 0.5, "failure_slope": 0.25}],
}


def write_model(directory, document=HAND_WRITTEN):
    path = directory / "model.json"
    path.write_text(json.dumps(document))
    return path


def build_frame(answers):
    return pl.DataFrame({"student": "u", "skill": "s", "correct": answers})


def test_estimates_match_scikit_learn():
    frame = Case(60, drop_out=0.1, ability_sd=1).simulate(np.random.default_rng(0), skill_count=3)
    history = pl.col("correct").cast(int).cum_sum().shift(fill_value=0).over("student")
    frame = frame.with_columns(intercept=1, successes=history, failures=pl.col("order") - history)
    fits = forreal.fit(frame["student", "skill", "correct", "order"], "pfa").to_frame()
    prior_sd = PRIOR_PRECISION**-0.5
    for row, rows in zip(fits.to_dicts(), frame.partition_by("skill"), strict=True):
        features = rows["intercept", "successes", "failures"].to_numpy() * prior_sd
        peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12)
        peer.fit(features, rows["correct"])
        expected = peer.coef_[0] * prior_sd
        assert [row[name] for name in PARAMETER_NAMES] == pytest.approx(expected, abs=1e-5)
        p_answer = peer.predict_proba(features)[np.arange(len(rows)), rows["correct"].cast(int)]
        assert row["log_likelihood"] == pytest.approx(np.log(p_answer).sum(), abs=1e-4)


def test_intervals_cover_the_truth_under_a_mastery_stop():
    case = Case(100, max_length=20, mastery_streak=3)
    fits = forreal.fit(case.simulate(np.random.default_rng(1), skill_count=400), "pfa").to_frame()
    for name, value in TRUTH.items():
        coverage = ((fits[f"{name}_low"] < value) & (value < fits[f"{name}_high"])).mean()
        assert 0.92 < coverage < 0.99


@pytest.mark.parametrize("answers", [[1], [1] * 50, [1] * 20_000 + [0] * 20_000, [0, 1] * 100_000])
def test_single_student_gets_finite_estimates_and_no_interval(answers):
    fit = forreal.fit(build_frame(answers), "pfa")
    (entry,) = fit.to_dict()["skills"]
    assert entry["converged"]
    assert entry["flags"] == ["thin"]
    assert entry["intervals"]["intercept"] == [None, None]
    assert np.isfinite(fit.predict(build_frame(answers[::-1])).log_loss)


def test_hand_written_model_predicts_by_the_formula(tmp_path):
    prediction = forreal.predict(write_model(tmp_path), build_frame([1, 0, None, 1]))
    expected = expit([-1, -0.5, -0.25, -0.25])
    assert prediction.to_frame()["p_correct"].to_list() == pytest.approx(expected)


def test_twin_answers_follow_the_formula(tmp_path):
    frame = (
        Case(20_000, max_length=2)
        .simulate(np.random.default_rng(2))
        .with_columns(skill=pl.lit("s"))
    )
    answers = forreal.twin(frame, from_=write_model(tmp_path)).log.correct.reshape(-1, 2)
    first, second = answers.T
    rates = first.mean(), second[first == 1].mean(), second[first == 0].mean()
    assert rates == pytest.approx(expit([-1, -0.5, -0.75]), abs=0.015)


def test_mastery_is_refused(tmp_path):
    model = forreal.load(write_model(tmp_path))
    tracker, prediction = model.tracker(), model.predict(build_frame([1]))
    assert tracker.update("u", "s", 1) is None
    assert prediction.to_frame()["p_known_before"].to_list() == [None]
    for call in (prediction.mastery, lambda: tracker.mastery("u", "s")):
        with pytest.raises(forreal.InputError, match="pfa has no known state"):
            call()


def test_fixed_values_are_refused():
    with pytest.raises(forreal.InputError, match="no parameter that fixed= can set"):
        forreal.fit(build_frame([1, 0]), "pfa", fixed={"slip": 0.1})


def test_invalid_tracker_state_names_its_key(tmp_path):
    tracker = forreal.Tracker(write_model(tmp_path))
    tracker.update("u", "s", 1)
    text = tracker.to_json().replace('"successes": 1', '"successes": -1')
    with pytest.raises(forreal.InputError, match=r"students\.u\.skills\.s\.successes must be"):
        forreal.Tracker.from_json(text)
