"""`fit_curves` against the independent simulator of `studies/curves.py`, and on edge cases."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.curves.estimation import VERDICTS, Reason
from forreal.reporting.text.curves import REASON_CLAUSES
from studies.curves import BKT, CASES, Case, compute_true_gain, simulate_log

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit_case(case, seed=0, **options):
    return forreal.fit_curves(simulate_log(case, seed)[0], measure=case.measure, **options)


def get_only_skill(result):
    (skill,) = result.to_dict()["skills"]
    return skill


@pytest.mark.parametrize("name", CASES)
def test_verdict_is_not_false(name):
    case = CASES[name]
    assert ("no" if case.has_learning else "yes") not in fit_case(case).skills["learning"]


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("BKT")])
def test_bkt_learning_is_detected_and_covered(name):
    log, curve = simulate_log(CASES[name], 0)
    skill = get_only_skill(forreal.fit_curves(log))
    assert skill["learning"] == "yes"
    assert skill["low"] < compute_true_gain(curve, skill) < skill["high"]


@pytest.mark.parametrize(
    ("name", "expected_reason"),
    [
        ("gain, fixed", "fixed-order"),
        ("gain, fixed, skips", "fixed-order"),
        ("gain, fixed, ties", "fixed-order"),
        ("gain, no order", "unknown-order"),
        ("none, leave at first failure", "no-comparable-students"),
    ],
)
def test_refusal_has_reason_and_no_numbers(name, expected_reason):
    skill = get_only_skill(fit_case(CASES[name]))
    assert (skill["learning"], skill["reason"]) == ("unknown", expected_reason)
    assert skill["gain"] is skill["low"] is skill["high"] is None
    assert all(point["adjusted"] is None for point in skill["points"])
    assert bool(skill["points"]) == (expected_reason != "unknown-order")


def test_no_requires_interval_below_useful_gain():
    skill = get_only_skill(fit_case(Case(student_count=3000)))
    assert skill["learning"] == "no"
    assert skill["high"] < skill["useful_gain"]
    assert get_only_skill(fit_case(Case(student_count=25)))["reason"] == "imprecise"


def test_interval_allows_for_bias_from_skipping_by_ability():
    skill = get_only_skill(fit_case(Case(student_count=20_000, order="share", skips=1.5)))
    assert skill["low"] < 0 < skill["high"]


def test_curve_ends_with_first_fixed_block():
    skill = get_only_skill(fit_case(Case(item_count=24, length=24, order="blocks", gain=1.5)))
    assert (skill["learning"], skill["opportunity"]) == ("yes", 6)


def test_coarse_order_withholds_no():
    result = fit_case(Case(student_count=5000, tie_size=4))
    assert get_only_skill(result)["reason"] == "coarse-order"


def test_adjustment_removes_rise_from_drop_out():
    points = fit_case(Case(student_count=4000, drop_out=("weak",))).points
    assert points["observed"][-1] - points["observed"][0] > 0.1
    assert abs(points["adjusted"][-1] - points["adjusted"][0]) < 0.04
    assert (points["low"] < 0.5).all() and (points["high"] > 0.5).all()


def test_log_without_items_is_raw_unless_random_order_is_assumed():
    case = replace(BKT, has_items=False)
    result = fit_case(case)
    assert get_only_skill(result)["reason"] == "raw-rise"
    assert "items are not accounted for" in " ".join(result.summarize())
    assert get_only_skill(fit_case(case, assume_random_order=True))["learning"] == "yes"


def test_item_column_that_repeats_skill_counts_as_absent():
    log = simulate_log(BKT, 0)[0].with_columns(item="skill")
    assert get_only_skill(forreal.fit_curves(log))["reason"] == "raw-rise"


def test_observed_points_equal_means_by_opportunity():
    log = simulate_log(Case(drop_out=("weak",)), 0)[0]
    expected = log.group_by("order").agg(pl.len(), pl.col("correct").mean()).sort("order")
    points = forreal.fit_curves(log).points
    assert points["opportunity"].to_list() == list(range(1, 13))
    assert points["students"].to_list() == expected["len"].to_list()
    np.testing.assert_allclose(points["observed"], expected["correct"])


def test_time_points_are_log_times_and_gain_is_their_fall():
    result = fit_case(Case(gain=1.5, measure="time"))
    points = result.points
    assert points["adjusted"][0] == pytest.approx(3, abs=0.1)
    assert ((points["low"] < points["adjusted"]) & (points["adjusted"] < points["high"])).all()
    assert result.skills["gain"][0] == pytest.approx(0.75, abs=0.08)


def test_skill_estimate_does_not_depend_on_other_skills():
    log = simulate_log(replace(BKT, skill_count=3, drop_out=("streak",)), 0)[0]
    fixed = simulate_log(Case(order="fixed"), 0)[0].with_columns(pl.col("order") + 100, skill=-1)
    log = pl.concat([log.with_columns(pl.col("order") + 20 * pl.col("skill")), fixed])
    together = forreal.fit_curves(log).skills.filter(skill="1")
    alone = forreal.fit_curves(log.filter(skill=1)).skills
    columns = ["gain", "low", "high"]
    np.testing.assert_allclose(together.select(columns), alone.select(columns), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "expected_reason"),
    [
        (lambda log: log.head(1), "too-few-students"),
        (lambda log: log.filter(order=0), "too-few-opportunities"),
        (lambda log: log.with_columns(order="student"), "too-few-opportunities"),
        (lambda log: log.with_columns(correct=True).drop("seconds"), "no-variation"),
        (lambda log: log.with_columns(item=pl.int_range(pl.len())), "rare-items"),
    ],
)
def test_degenerate_log_is_unknown_and_plots(change, expected_reason, tmp_path):
    result = forreal.fit_curves(change(simulate_log(BKT, 0)[0]), measure="correct")
    assert get_only_skill(result)["reason"] == expected_reason
    result.save(tmp_path / "curves.svg")


def test_long_sequences_are_pooled_into_few_points():
    rng = np.random.default_rng(0)
    log = {"student": np.repeat(np.arange(12), 5000), "correct": rng.integers(2, size=60_000)}
    points = forreal.fit_curves(log).points
    assert points.height < 120
    assert points["opportunity"].is_sorted()


def test_every_unknown_reason_has_a_clause():
    assert set(REASON_CLAUSES) == set(Reason) - set(VERDICTS)


def test_command_prints_json_by_cohort_and_writes_page(tmp_path, capsys):
    path = tmp_path / "log.csv"
    simulate_log(BKT, 0)[0].with_columns(arm=pl.col("student") % 2).write_csv(path)
    assert run_command_line(["curves", str(path), "--json", "-o", str(tmp_path / "a.html")]) == 0
    (skill,) = json.loads(capsys.readouterr().out)["skills"]
    assert {"skill", "learning", "reason", "gain", "low", "high"} < set(skill)
    expected_keys = ["opportunity", "students", "observed", "adjusted", "low", "high"]
    assert list(skill["points"][0]) == expected_keys
    assert run_command_line(["curves", str(path), "--json", "--by", "arm"]) == 0
    assert len(json.loads(capsys.readouterr().out)["cohorts"]) == 2
