"""`twin` and `check` on solving times."""

import polars as pl
import pytest

import forreal
from forreal.model_checking.causes import Cause
from forreal.model_checking.times import bootstrap
from forreal.reporting.text.check import format_skill_name
from studies.time_check import ALTERNATIVE_CASES, BASE, NULL_CASES, count_rejections_by_cause


def summarize_students(frame):
    return frame.group_by("student").agg(
        length=pl.len(), early_log_time=pl.col("log_time").head(5).mean()
    )


def compute_dropout_correlation(frame):
    return summarize_students(frame).select(pl.corr("length", "early_log_time")).item()


def test_twin_preserves_order_and_informative_dropout():
    scenario = BASE.changed(students=800, stopping={"budget": 0.6})
    real = forreal.simulate(scenario, policy="random-share:0.1").to_frame()
    twin = forreal.twin(real).to_frame()
    assert twin.select("student", "item").equals(real.select("student", "item"))
    assert (twin["log_time"] != real["log_time"]).all()
    expected = compute_dropout_correlation(real)
    assert expected < -0.8
    assert compute_dropout_correlation(twin) == pytest.approx(expected, abs=0.04)
    assert twin["log_time"].std() == pytest.approx(real["log_time"].std(), rel=0.08)


def test_twin_draws_new_student_effects():
    real = forreal.simulate(BASE, policy="ordered").to_frame()
    twin = forreal.twin(real).to_frame()
    joined = summarize_students(real).join(summarize_students(twin), "student")
    assert abs(joined.select(pl.corr("early_log_time", "early_log_time_right")).item()) < 0.2


def test_rejections_are_rare_under_true_model():
    scenario, policy = NULL_CASES["slow students run out of time"]
    rejections = count_rejections_by_cause(scenario.changed(students=60), policy, 20, seed=0)
    assert rejections.total() <= 3


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("Student-t(5) noise", Cause.NON_NORMAL_TIMES),
        ("skill matters more on some items", Cause.ITEM_DISCRIMINATION),
    ],
)
def test_evidence_names_true_cause(case, cause):
    assert count_rejections_by_cause(*ALTERNATIVE_CASES[case], set_count=2, seed=0) == {cause: 2}


def test_result_is_invariant_to_ids():
    frame = forreal.simulate(BASE, policy="window:5", students=40).to_frame()
    renamed = frame.with_columns((pl.col("student", "item").hash() % 10**9).cast(pl.String))
    expected = forreal.check(frame, twins=39)
    assert len(expected.tested) == 1
    assert forreal.check(renamed, twins=39).to_dict() == expected.to_dict()


def test_realism_score_separates_true_model_from_heavy_tails():
    """With 1,000 students, the standard error of the AUC is about 0.01."""
    true_log, heavy_tailed_log = (
        forreal.simulate(scenario, policy="window:5", students=1000).log
        for scenario in (BASE, BASE.changed(times={"tails": 3}))
    )
    assert forreal.check(true_log, twins=19).realism_auc == pytest.approx(0.5, abs=0.025)
    assert forreal.check(heavy_tailed_log, twins=19).realism_auc > 0.53


def test_check_skips_log_with_too_few_times():
    (verdict,) = forreal.check(forreal.simulate(BASE, students=2).log).verdicts
    assert verdict.distinguishable is None
    assert verdict.note == "40 solving times on 20 items are too few to show anything"


def test_large_log_is_subsampled_and_labeled(monkeypatch):
    monkeypatch.setattr(bootstrap, "MAX_TESTED_TIMES", 1000)
    (test,) = bootstrap.build_time_tests(forreal.simulate(BASE).log)
    assert (test.metadata.student_count, test.metadata.answer_count) == (50, 1000)
    assert format_skill_name(test.metadata) == "all (a sample of the students)"
