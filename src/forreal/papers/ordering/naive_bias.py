"""The bias of the naive difficulty estimate (mean log time) against the simulated truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.ordering.agreement import compute_dense_ranks, compute_spearman_by_student
from forreal.ordering.naive import estimate_naive_difficulty
from forreal.simulation.race import run_race
from forreal.simulation.simulator import Simulation, simulate_log

TAIL_ITEM_COUNT = 5  # the easiest and the hardest items, for `first_bias` and `last_bias`


@dataclass(frozen=True, eq=False)
class BiasCurve:
    """One run's estimates, easiest item first. NaN where too few students reached the item."""

    scenario: str
    mean: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class BiasPanel:
    """A panel of Figure 1."""

    title: str
    policy: str
    true_difficulty: Floats  # ascending
    curves: tuple[BiasCurve, ...]


def compute_bias_panel(title: str, policy: str, scenarios: Sequence[str], seed: int) -> BiasPanel:
    """Simulate one run of each of `scenarios`, which must have the same items."""
    curves = []
    for scenario in scenarios:
        simulation = simulate_log(scenario, policy, seed)
        estimates = estimate_naive_difficulty(simulation.log, seed).to_frame()
        table = simulation.truth().join(estimates, on="item", how="left").sort("difficulty")
        curves.append(BiasCurve(scenario, *table["mean", "low", "high"].to_numpy().T))
    return BiasPanel(title, policy, table["difficulty"].to_numpy(), tuple(curves))


def compute_bias_table(scenarios: Sequence[str], run_count: int, seed: int) -> pl.DataFrame:
    """Return each error metric's mean and standard deviation over runs, by scenario and policy."""
    race = run_race(scenarios, ["ordered", "random"], run_count, seed, score=_compute_error_metrics)
    rows = []
    for entry in race.entries:
        row: dict[str, object] = {"scenario": entry.scenario, "policy": entry.policy}
        for metric in pl.DataFrame(list(entry.scores)).iter_columns():
            row |= {metric.name: metric.mean(), f"{metric.name}_sd": metric.std()}
        rows.append(row)
    return pl.DataFrame(rows).with_columns(pl.exclude("scenario", "policy").cast(pl.Float64))


def _compute_error_metrics(simulation: Simulation) -> dict[str, float]:
    """Compare the naive estimate with the truth, over the items that have an attempt."""
    log, true_difficulty = simulation.log, simulation.difficulty
    assert log.item is not None and log.log_time is not None
    estimate = np.bincount(log.item.codes, log.log_time) / np.bincount(log.item.codes)
    errors = (estimate - true_difficulty)[np.argsort(true_difficulty)]
    estimated_order = np.argsort(estimate).astype(np.int32)
    (spearman,) = compute_spearman_by_student(
        estimated_order, np.array([len(true_difficulty)]), compute_dense_ranks(true_difficulty)
    )
    return {
        "spearman": spearman,
        "first_bias": errors[:TAIL_ITEM_COUNT].mean(),
        "last_bias": errors[-TAIL_ITEM_COUNT:].mean(),
        "offset": errors.mean(),
        "centred_rmse": errors.std(),
    }
