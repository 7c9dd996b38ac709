"""Accuracy of corrected difficulty, and the public interface."""

import json

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.cli.main import run_command_line
from forreal.item_difficulty.estimation import estimate_log_difficulty
from studies.difficulty import (
    ANSWER_SCENARIO,
    ITEM_SLOPE_SCENARIO,
    compute_mean_scores,
    score_unbalanced_samples,
)


@pytest.mark.parametrize(
    ("scenario", "policy", "max_rmse"),
    [
        ("step", "random-share:0.05", 0.10),
        ("steep", "levels:27", 0.16),
        ("diverse-attrition", "window:10", 0.10),
        ("constant-attrition", "random", 0.05),
        (ITEM_SLOPE_SCENARIO, "random-share:0.05", 0.15),
    ],
)
def test_corrected_difficulty_recovers_true_difficulty(scenario, policy, max_rmse):
    ((rmse, _, _),) = compute_mean_scores(scenario, [policy], run_count=3, seed=0)
    assert rmse < max_rmse


def test_time_intervals_have_nominal_coverage():
    ((_, _, coverage),) = compute_mean_scores(
        "diverse-attrition", ["random-share:0.05"], run_count=15, seed=0
    )
    assert 0.93 < coverage < 0.97


def test_answer_estimates_reduce_rmse_with_nominal_coverage():
    ((rmse, naive_rmse, coverage),) = compute_mean_scores(
        ANSWER_SCENARIO, ["random-share:0.1"], run_count=10, seed=0
    )
    assert rmse < naive_rmse / 5
    assert 0.93 < coverage < 0.97


def test_fixed_order_has_no_corrected_difficulty():
    result = forreal.difficulty(forreal.simulate("incremental", policy="ordered", students=50).log)
    assert result.identified == "no"
    assert all(
        row["corrected"] is row["low"] is row["high"] is None for row in result.to_dict()["items"]
    )
    assert result.items["naive"].mean() == pytest.approx(0)
    assert "forreal plan" in repr(result)


def test_nearly_fixed_order_widens_intervals():
    standard_errors = []
    for policy in ("random", "levels:50"):
        log = forreal.simulate("incremental", policy=policy, students=100).log
        standard_errors.append(forreal.difficulty(log).items["error"].mean())
    assert standard_errors[1] > 4 * standard_errors[0]


@pytest.mark.parametrize(
    ("scenario", "learning_fraction"), [("incremental", 1), ("constant-attrition", 0)]
)
def test_bias_decomposition_identifies_cause(scenario, learning_fraction):
    bias = forreal.difficulty(forreal.simulate(scenario, policy="random-share:0.1").log).bias
    assert bias["learning_share"] == pytest.approx(learning_fraction, abs=0.05)
    assert bias["drop_out_share"] == pytest.approx(1 - learning_fraction, abs=0.05)


def test_learning_curve_and_rank_changes_match_simulation():
    simulation = forreal.simulate("steep", policy="random-share:0.2")
    result = forreal.difficulty(simulation.log)
    expected_gain = 6 * np.log10(np.minimum(result.curve["at"].to_numpy(), 10))
    assert result.curve["gain"].to_numpy() == pytest.approx(expected_gain, abs=0.25)
    largest_change = result.rank_changes(1).join(simulation.truth(), "item").row(0, named=True)
    assert largest_change["base_position"] <= 3
    assert largest_change["naive_rank"] > 80 and largest_change["corrected_rank"] <= 3


@pytest.mark.parametrize(("gain", "expected"), [(1.5, True), (0.0, False)])
def test_practice_gain_is_significant_only_with_learning(gain, expected):
    scenario = forreal.scenario("incremental").changed(
        students=300, items={"count": 10}, learning={"gain": gain}
    )
    analysis = estimate_log_difficulty(forreal.simulate(scenario, policy="random").log)
    assert analysis.practice_gain.is_significant == expected
    assert (analysis.practice_gain.axis, analysis.practice_gain.position) == ("position", 9)


def test_difficulty_accepts_read_options():
    frame = forreal.simulate("incremental", policy="random", students=20).to_frame()
    result = forreal.difficulty(frame.rename({"item": "exercise_code"}), item="exercise_code")
    assert result.to_frame().equals(forreal.difficulty(frame).to_frame())


def test_command_prints_json_keys_and_saves_html(tmp_path, capsys):
    log, page = tmp_path / "log.csv", tmp_path / "page.html"
    scenario = forreal.scenario("diverse").changed(students=60, items={"count": 8, "skills": 2})
    forreal.simulate(scenario, policy="random").save(log)
    assert run_command_line(["difficulty", str(log), "--json", "-o", str(page)]) == 0
    output = json.loads(capsys.readouterr().out)
    assert output["identified"] == "yes"
    assert {"item", "attempts", "naive", "corrected", "low", "high"} <= set(output["items"][0])
    assert sum(row["corrected"] for row in output["items"]) == pytest.approx(0)
    assert page.read_text().count("<svg") == 3
    assert run_command_line(["difficulty", str(log), "--measure", "correct"]) == 2
    assert "Use --measure time" in capsys.readouterr().err


def test_correction_reduces_rmse_on_unbalanced_real_samples(data_directory):
    naive_rmse, corrected_rmse = score_unbalanced_samples(data_directory, sample_count=20, seed=0)
    assert corrected_rmse < 0.7 * naive_rmse


@pytest.mark.parametrize(
    "name",
    [
        "robotanik/solving_times.csv",
        "robomission/task_sessions.csv",
        "assistments/skill_builder_sample.csv",
    ],
)
def test_real_logs_give_bounded_estimates_correlated_with_naive(data_directory, name):
    items = forreal.difficulty(data_directory / "data" / name).items.drop_nulls("corrected")
    assert items.select(pl.corr("naive", "corrected")).item() > 0.8
    assert items["corrected"].abs().max() < 7
    assert ((items["low"] < items["corrected"]) & (items["corrected"] < items["high"])).all()
