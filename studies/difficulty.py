"""Accuracy and coverage of corrected difficulty, on simulated logs and on a counterbalanced one."""

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl

import forreal
from forreal.item_difficulty.estimation import estimate_log_difficulty
from forreal.simulation.race import run_race
from forreal.simulation.scenario import Scenario
from forreal.simulation.scenario_files import PAPER_SCENARIOS, resolve_scenario

POLICIES = ("random-share:0.05", "window:10", "levels:27", "random")
ITEM_SLOPE_SCENARIO = resolve_scenario("incremental").changed(
    name="item slopes", items={"slope": {"sd": 0.3}}
)
ABILITY_SLOPE_SCENARIOS = [
    resolve_scenario(name).changed(name=f"slopes, {name}", items={"slope": {"sd": 0.3}})
    for name in ("diverse", "diverse-attrition")
]
ANSWER_SCENARIO = Scenario(
    name="right/wrong",
    items={"count": 100, "difficulty": {"mean": 0, "sd": 1}},
    skill={"mean": -1, "sd": 1},
    learning={"shape": "incremental", "gain": 2},
    answers={"model": "logistic"},
)


def score_simulation(simulation):
    """Return the centred RMSE of corrected and of naive difficulty, and the intervals' coverage.

    The RMSEs are over the items with at least 30 attempts.
    """
    result = estimate_log_difficulty(simulation.log)
    if result.identified == "no":
        return np.nan, np.nan, np.nan
    items = result.items.join(simulation.truth().select("item", "difficulty"), "item")
    frequent = items.filter(pl.col("attempts") >= 30)
    corrected_rmse, naive_rmse = (
        (frequent[column] - frequent["difficulty"]).std(ddof=0) for column in ("corrected", "naive")
    )
    centered_truth = items["difficulty"] - items["difficulty"].mean()
    return corrected_rmse, naive_rmse, centered_truth.is_between(items["low"], items["high"]).mean()


def compute_mean_scores(scenario, policies, run_count, seed):
    """Return the mean of `score_simulation` for each policy."""
    entries = run_race([scenario], list(policies), run_count, seed, score_simulation).entries
    return [np.mean(entry.scores, axis=0) for entry in entries]


def report_accuracy(run_count, seed):
    print(f"Centred RMSE, mean of {run_count} runs")
    print(f"{'':26}", *(f"{policy:>18}" for policy in POLICIES))
    for scenario in (
        *map(resolve_scenario, PAPER_SCENARIOS),
        ITEM_SLOPE_SCENARIO,
        *ABILITY_SLOPE_SCENARIOS,
    ):
        scores = compute_mean_scores(scenario, POLICIES, run_count, seed)
        cells = (f"{corrected_rmse:18.3f}" for corrected_rmse, _, _ in scores)
        ordered_log = forreal.simulate(scenario, policy="ordered").log
        identified = estimate_log_difficulty(ordered_log).identified
        print(f"{scenario.name:26}", *cells, f"  ordered: {identified}", flush=True)


def report_coverage(dataset_count, seed):
    print(f"\nCoverage of 95% intervals over {dataset_count} data sets")
    cases = [
        *(
            (name, "random-share:0.05")
            for name in ("incremental", "step", "steep", "diverse-attrition")
        ),
        *(("incremental", policy) for policy in ("window:10", "levels:27", "random")),
        (ITEM_SLOPE_SCENARIO, "random-share:0.05"),
        (ITEM_SLOPE_SCENARIO, "levels:27"),
        (ANSWER_SCENARIO, "random-share:0.1"),
        (
            ANSWER_SCENARIO.changed(name="right/wrong, 100 students", students=100),
            "random-share:0.1",
        ),
        (
            ANSWER_SCENARIO.changed(name="right/wrong, slopes", items={"slope": {"sd": 0.3}}),
            "random-share:0.1",
        ),
    ]
    for scenario, policy in cases:
        (scores,) = compute_mean_scores(scenario, [policy], dataset_count, seed)
        corrected_rmse, naive_rmse, coverage = scores
        print(
            f"{resolve_scenario(scenario).name:26}{policy:18} {coverage:.1%}  "
            f"RMSE {corrected_rmse:.3f}, naive {naive_rmse:.3f}, "
            f"ratio {corrected_rmse / naive_rmse:.2f}",
            flush=True,
        )


def score_unbalanced_samples(data_directory, sample_count, seed):
    """Return the mean RMSE of naive and of corrected difficulty on samples of `spatial-rotation`.

    A sample has every student of one test version, and four of each other version. The reference
    is the mean log time in the full, counterbalanced log.
    """
    frame = pl.read_csv(data_directory / "data/spatial-rotation/responses.csv")
    reference = frame.group_by(pl.col("item").cast(pl.String)).agg(
        mean_log_time=pl.col("seconds").log().mean()
    )
    students_by_version = [
        np.unique(rows["student"]) for rows in frame.sort("version").partition_by("version")
    ]
    rng, rmses = np.random.default_rng(seed), []
    for sample_index in range(sample_count):
        complete_version = sample_index % len(students_by_version)
        sampled_students = [
            students if version == complete_version else rng.choice(students, 4, replace=False)
            for version, students in enumerate(students_by_version)
        ]
        sample = frame.filter(pl.col("student").is_in(np.concatenate(sampled_students).tolist()))
        result = estimate_log_difficulty(forreal.read(sample, order="period"))
        items = result.items.join(reference, "item")
        errors = (items[column] - items["mean_log_time"] for column in ("naive", "corrected"))
        rmses.append([error.std(ddof=0) for error in errors])
    return np.mean(rmses, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2024)
    options = parser.parse_args()
    report_accuracy(options.runs, options.seed)
    report_coverage(options.sets, options.seed + 1)
    if data_directory := os.environ.get("FORREAL_DATA"):
        naive_rmse, corrected_rmse = score_unbalanced_samples(
            Path(data_directory), options.sets, options.seed
        )
        print(
            f"\nspatial-rotation, {options.sets} subsamples: naive {naive_rmse:.3f}, "
            f"corrected {corrected_rmse:.3f}, ratio {corrected_rmse / naive_rmse:.2f}"
        )


if __name__ == "__main__":
    main()
