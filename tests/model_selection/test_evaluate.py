import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss

import forreal
from forreal.model_selection.evaluation import predict_held_out
from forreal.model_selection.folds import assign_folds
from forreal.models.registry import create_estimator
from tests.models.bkt import reference


@pytest.fixture(scope="module")
def forgetting_frame():
    values = reference.DEFAULT_VALUES | {"forget": 0.2, "slip": 0.05, "guess": 0.1}
    return reference.simulate_skill(values, 200, 10, np.random.default_rng(0)).with_row_index(
        "order"
    )


@pytest.mark.parametrize("split", ["student", "time"])
def test_true_model_has_the_lowest_loss(forgetting_frame, split):
    result = forreal.evaluate(forgetting_frame.drop("order"), ["standard", "forget"], split=split)
    standard, forget = result.to_dict()["models"]
    assert result.best == "forget"
    assert standard["gap_low"] > 0
    assert forget["auc"] > standard["auc"]
    assert forget["realism_auc"] < standard["realism_auc"]
    assert result.answers == (2000 if split == "student" else 1000)
    assert "Its lead is clear" in repr(result)


@pytest.mark.parametrize("split", ["student", "time"])
def test_fold_predicts_without_its_own_or_later_answers(forgetting_frame, split):
    log, estimator = (
        forreal.read(forgetting_frame.drop("order")),
        create_estimator("item-difficulty"),
    )
    folds = assign_folds(log, split, 4, seed=0)
    last_of_student = np.arange(len(log)) % 10 == 9
    is_flipped = (folds.test_fold == 3) & last_of_student
    changed = forreal.read(
        forgetting_frame.drop("order").with_columns(correct=log.correct ^ is_flipped)
    )
    before, after = (predict_held_out(variant, estimator, folds) for variant in (log, changed))
    assert is_flipped.any()
    assert np.array_equal(before[folds.test_fold == 3], after[folds.test_fold == 3])
    assert np.array_equal(before, after, equal_nan=True) == (split == "time")


def test_folds_keep_students_whole_and_time_in_order(forgetting_frame):
    log = forreal.read(forgetting_frame)
    by_student = assign_folds(log, "student", 5, seed=0).test_fold.reshape(200, 10)
    assert (by_student == by_student[:, :1]).all()
    assert np.bincount(by_student[:, 0]).tolist() == [40] * 5
    by_time = assign_folds(log, "time", 5, seed=0).test_fold[np.argsort(log.order)]
    assert np.array_equal(by_time, np.repeat([-1, 0, 1, 2, 3, 4], [1000, *[200] * 5]))


def test_fixed_values_and_features_hold_in_every_fold(forgetting_frame):
    values, seen = reference.DEFAULT_VALUES | {"forget": 0.3}, []

    def record_predictions(_, p_correct):
        seen.append(p_correct)
        return 0

    forreal.evaluate(
        forgetting_frame,
        ["standard", "forget"],
        fixed=values,
        metrics=record_predictions,
        realism=False,
    )
    for p_correct, parameters in zip(seen, (reference.DEFAULT_VALUES, values), strict=True):
        expected = forreal.predict(
            reference.build_model({"s": parameters}), forgetting_frame
        ).to_frame()["p_correct"]
        assert p_correct == pytest.approx(expected.to_numpy())


def test_custom_metrics_become_columns(forgetting_frame):
    custom_metrics = [brier_score_loss, lambda answers, p_correct: np.mean(answers)]
    (row,) = (
        forreal.evaluate(forgetting_frame, metrics=custom_metrics, realism=False)
        .to_frame()
        .to_dicts()
    )
    assert row["brier_score_loss"] == pytest.approx(row["rmse"] ** 2)
    assert row["metric_2"] == pytest.approx(forgetting_frame["correct"].mean())


def test_only_the_seed_changes_the_result(forgetting_frame):
    def compute_loss(frame, **options):
        return forreal.evaluate(frame, realism=False, **options).to_frame()["log_loss"][0]

    renamed = forgetting_frame.sample(fraction=1, shuffle=True, seed=0).with_columns(
        pl.col("student").str.reverse()
    )
    assert compute_loss(forgetting_frame, jobs=1) == compute_loss(forgetting_frame, jobs=2)
    assert compute_loss(renamed) == pytest.approx(compute_loss(forgetting_frame), rel=1e-9)
    assert compute_loss(forgetting_frame, seed=1) != compute_loss(forgetting_frame)


def test_tiny_log_gets_fewer_folds_and_no_interval():
    result = forreal.evaluate(reference.build_frame(["011", "1", "00"]), ["standard", "forget"])
    assert result.folds == 3
    assert result.to_dict()["models"][0]["realism_auc"] is None
    assert "too few students" in repr(result)


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        (["011"], {}, "two students or more"),
        (["0", "1"], {"split": "time"}, "needs later answers"),
        (["01", "11"], {"split": "item"}, "student or time"),
        (["01", "11"], {"folds": 1}, "folds="),
        (["01", "11"], {"seed": -1}, "seed="),
        (["01", "11"], {"model": []}, "No model"),
        (["01", "11"], {"model": "item-learn"}, "needs items"),
        (["01", "11"], {"fixed": {"forget": 0.1}}, "no parameter forget"),
        (["01", "11"], {"metrics": {"auc": max}}, "is taken"),
        (["01", "11"], {"metrics": ["rmse"]}, "must be a function"),
    ],
)
def test_invalid_options_are_named(answers, options, message):
    with pytest.raises(forreal.InputError, match=message):
        forreal.evaluate(reference.build_frame(answers), **options)
