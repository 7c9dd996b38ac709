"""Every registered family, and a user's own model, through every function that takes a model."""

import ast
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.models.registry import FAMILIES
from tests.models.running_mean import RunningMeanEstimator, RunningMeanFilter, RunningMeanModel

PACKAGE = Path(forreal.__file__).parent
FAMILY_NAMES = list(FAMILIES)


@pytest.fixture(scope="module")
def frame():
    """Two skills, practiced until three right answers in a row."""
    scenario = forreal.Scenario(
        students=120,
        items={"count": 20, "skills": 2},
        answers={"model": "bkt", "prior": 0.2, "learn": 0.25, "guess": 0.15},
        stopping={"mastery": 3},
    )
    return forreal.simulate(scenario, "random", seed=1).log.to_frame()


@pytest.fixture(scope="module", params=[*FAMILY_NAMES, RunningMeanEstimator()], ids=str)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def fit(frame, model):
    return forreal.fit(frame, model)


def get_p_correct(fit, frame):
    return fit.predict(frame).to_frame()["p_correct"].to_numpy()


def test_fit_reports_each_skill_and_the_likelihood_of_its_predictions(frame, fit):
    entries = json.loads(fit.to_json())["skills"]
    assert [entry["skill"] for entry in entries] == sorted(frame["skill"].unique())
    assert sum(entry["answers"] for entry in entries) == len(frame)
    assert fit.log_likelihood == pytest.approx(-fit.predict(frame).log_loss * len(frame), abs=0.5)
    assert fit.model in repr(fit)


def test_predict_uses_only_earlier_answers(frame, fit):
    is_changed = (pl.int_range(pl.len()).over("student") == 2).alias("is_changed")
    changed = frame.with_columns(correct=pl.col("correct") ^ is_changed.cast(pl.Int8))
    before, after = get_p_correct(fit, frame), get_p_correct(fit, changed)
    is_early = frame.select(pl.int_range(pl.len()).over("student") <= 2).to_series().to_numpy()
    assert np.array_equal(before[is_early], after[is_early])
    assert not np.allclose(before[~is_early], after[~is_early])
    assert ((before > 0) & (before < 1)).all()


def test_predict_handles_unseen_skills_and_missing_answers(fit):
    rows = pl.DataFrame({"student": "u", "skill": "unseen", "correct": [1, None, 0]})
    first, second, third = get_p_correct(fit, rows)
    assert 0 < first < second == third < 1


def test_tracker_matches_batch_predictions(frame, fit):
    tracker, live = fit.tracker(), []
    for student, skill, correct, item in frame["student", "skill", "correct", "item"].iter_rows():
        live.append(tracker.p_correct(student, skill, item))
        tracker.update(student, skill, correct, item)
    np.testing.assert_allclose(live, get_p_correct(fit, frame), rtol=1e-12)
    assert tracker.to_frame().equals(fit.tracker(frame).to_frame())
    assert tracker.to_frame()["answers"].sum() == len(frame)


def test_tracker_remove_restores_the_initial_prediction(frame, fit):
    tracker, skills = fit.tracker(), frame["skill"].unique().to_list()
    initial = tracker.p_correct("u", skills[0])
    tracker.update_attempt("u", skills, 1)
    assert tracker.p_correct("u", skills[0]) > initial
    tracker.remove("u")
    assert tracker.p_correct("u", skills[0]) == initial
    assert tracker.to_frame().is_empty()


def test_evaluate_scores_prediction_and_realism(frame, model):
    (row,) = forreal.evaluate(frame, model, folds=3).to_dict()["models"]
    assert row["auc"] > 0.55
    assert 0.35 < row["realism_auc"] < 0.9


def test_twin_keeps_the_students_and_the_stopping_rule(frame, model, fit):
    for twin in (forreal.twin(frame, model), forreal.twin(frame, fit)):
        simulated = twin.to_frame()
        assert set(simulated["student"]) == set(frame["student"])
        answers = pl.col("correct").cast(str).str.join("")
        sequences = simulated.group_by("student", "skill").agg(answers)["correct"]
        assert sequences.str.contains("111.").mean() < 0.02
        assert sequences.str.ends_with("111").mean() > 0.4


def test_check_passes_own_twin_and_rejects_periodic_answers(frame, model, fit):
    own_twin = forreal.twin(frame, model, seed=3)
    periodic = frame.with_columns(correct=pl.int_range(pl.len()).over("student", "skill") // 2 % 2)
    assert not forreal.check(own_twin, model, twins=39).told_apart
    for checked in (model, fit):
        assert len(forreal.check(periodic, checked, twins=39).told_apart) == 2


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_saved_model_and_tracker_open_unchanged(frame, family, tmp_path):
    fit = forreal.fit(frame, family)
    path = fit.save(tmp_path / "model.json")
    loaded = forreal.load(path)
    assert json.loads(path.read_text()).get("family", "bkt") == family
    assert loaded.save(tmp_path / "copy.json").read_text() == path.read_text()
    assert np.array_equal(get_p_correct(loaded, frame), get_p_correct(fit, frame))
    tracker = loaded.tracker(frame)
    restored = forreal.Tracker.from_json(tracker.to_json())
    assert restored.to_json() == tracker.to_json()
    student, skill = frame["student", "skill"].row(0)
    assert restored.p_correct(student, skill) == tracker.p_correct(student, skill)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_commands_accept_the_family(frame, family, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.write_csv("log.csv")
    for command in (
        f"fit log.csv --model {family} -o model.json",
        f"fit log.csv --model {family} -o fit.html",
        f"evaluate log.csv --model standard {family} --fixed slip=0.1 --no-realism",
        "predict model.json log.csv -o predictions.csv",
        "check log.csv --from model.json --twins 19",
        f"twin log.csv --model {family} -o twin.csv",
    ):
        assert run_command_line(command.split()) == 0, command


def list_imported_modules(path):
    nodes = ast.walk(ast.parse(path.read_text("utf-8")))
    return {node.module for node in nodes if isinstance(node, ast.ImportFrom)}


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "bkt"])
def test_only_the_registry_refers_to_the_family(family):
    package = FAMILIES[family].rpartition(".")[0]
    directory = PACKAGE.parent / package.replace(".", "/")
    for path in set(PACKAGE.rglob("*.py")) - set(directory.rglob("*.py")):
        assert not any(module.startswith(package) for module in list_imported_modules(path)), path


def test_load_rejects_an_unknown_family(frame, tmp_path):
    path = forreal.fit(frame, RunningMeanEstimator()).save(tmp_path / "model.json")
    with pytest.raises(forreal.InputError, match="family 'running-mean'"):
        forreal.load(path)


def test_model_of_the_whole_log_is_evaluated_but_not_simulated(frame):
    estimator = RunningMeanEstimator(scope="log")
    (row,) = forreal.evaluate(frame, estimator).to_dict()["models"]
    assert row["auc"] > 0.55
    assert row["realism_auc"] is None
    for function in (forreal.check, forreal.twin):
        with pytest.raises(forreal.InputError, match="scope 'log'"):
            function(frame, estimator)


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (lambda log: np.full(len(log) - 1, 0.5), "one value for each"),
        (lambda log: np.full(len(log), 1.5), "from 0 to 1"),
        (lambda log: np.full(len(log), np.nan), "predicted NaN"),
    ],
)
def test_evaluate_rejects_invalid_predictions(frame, monkeypatch, predictions, message):
    monkeypatch.setattr(RunningMeanModel, "predict_proba", lambda _, log: predictions(log))
    with pytest.raises(forreal.InputError, match=message):
        forreal.evaluate(frame, RunningMeanEstimator(), realism=False)


def test_evaluate_rejects_two_estimators_with_one_name(frame):
    with pytest.raises(forreal.InputError, match="Two models have the name 'pfa'"):
        forreal.evaluate(frame, ["pfa", RunningMeanEstimator(name="pfa")])


@pytest.mark.parametrize("prediction", [float("nan"), 1.5, -0.1, None])
def test_twin_rejects_invalid_filter_prediction(frame, monkeypatch, prediction):
    monkeypatch.setattr(RunningMeanFilter, "predict_proba", lambda *_: prediction)
    monkeypatch.setattr(RunningMeanModel, "predict_proba", lambda _, log: np.full(len(log), 0.5))
    with pytest.raises(forreal.InputError, match="must return a probability"):
        forreal.twin(frame, RunningMeanEstimator())


@pytest.mark.parametrize(
    ("owner", "member"), [(RunningMeanModel, "create_filter"), (RunningMeanFilter, "remove")]
)
def test_twin_names_missing_protocol_member(frame, monkeypatch, owner, member):
    monkeypatch.setattr(RunningMeanModel, "predict_proba", lambda _, log: np.full(len(log), 0.5))
    monkeypatch.delattr(owner, member)
    with pytest.raises(forreal.InputError, match=f"has no {member}"):
        forreal.twin(frame, RunningMeanEstimator())


def test_fit_rejects_class_and_estimator_that_returns_nothing(frame, monkeypatch):
    with pytest.raises(forreal.InputError, match=r"Pass RunningMeanEstimator\(\)"):
        forreal.fit(frame, RunningMeanEstimator)
    monkeypatch.setattr(RunningMeanEstimator, "fit", lambda *_: None)
    with pytest.raises(forreal.InputError, match="returned NoneType"):
        forreal.fit(frame, RunningMeanEstimator())


def test_tracker_reports_mastery_of_custom_filter(frame, monkeypatch):
    for name in ("update_mastery", "get_mastery", "get_practice_left"):
        monkeypatch.setattr(RunningMeanFilter, name, lambda *_: 0.25, raising=False)
    assert forreal.fit(frame, RunningMeanEstimator()).tracker().mastery("ann", "a") == 0.25
