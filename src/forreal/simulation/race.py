"""Comparison of policies on the same simulated students, over repeated runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from forreal._utils import limits, parallel
from forreal._utils.arrays import Floats, Ints
from forreal._utils.formatting import deduplicate_names
from forreal.errors import InputError, format_option
from forreal.ordering.agreement import compute_dense_ranks, compute_spearman_by_student
from forreal.ordering.policies import resolve_policy
from forreal.ordering.policy import Policy
from forreal.simulation.engine import SimulationRun
from forreal.simulation.learner import Learner
from forreal.simulation.scenario import Scenario
from forreal.simulation.scenario_files import ScenarioSource, resolve_scenario
from forreal.simulation.simulator import Simulation, SimulationBuilder, validate_simulation

MIN_STUDENTS_PER_BIN = 10  # each point of a convergence curve averages one bin of students
MAX_BIN_COUNT = 500
FINAL_FRACTION = 0.2  # the last students, over whom `final_spearman` is averaged

ScoreFunction = Callable[[Simulation], Any]


@dataclass(frozen=True, eq=False)
class RaceEntry:
    """The results of one policy in one scenario.

    A student's correlation is the Spearman correlation between the order of their attempts and
    the items' true difficulty. Students for whom it is undefined are skipped.

    Attributes
    ----------
    scenario, policy : str
        Their names.
    regret : float array [runs]
        The sum over students of 1 minus the correlation.
    regret_full_order : float array [runs]
        The regret of the whole planned orders, including the items that were not attempted.
    spearman : float array [runs]
        The mean correlation.
    final_spearman : float array [runs]
        The mean correlation of the last fifth of the students.
    curves : float array [runs, bins]
        The mean correlation in consecutive bins of students.
    curve_student_counts : int array [bins]
        The cumulative number of students at the end of each bin.
    scores : tuple [runs]
        The return values of the `score` function, or None for each run without one.
    """

    scenario: str
    policy: str
    regret: Floats
    regret_full_order: Floats
    spearman: Floats
    final_spearman: Floats
    curves: Floats
    curve_student_counts: Ints
    scores: tuple[Any, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return each metric's mean over the runs, and its sd between runs."""
        metrics = {
            "regret": self.regret,
            "regret_full_order": self.regret_full_order,
            "spearman": self.spearman,
            "final_spearman": self.final_spearman,
        }
        row: dict[str, Any] = {"scenario": self.scenario, "policy": self.policy}
        for name, values in metrics.items():
            series = pl.Series(values, nan_to_null=True)
            row |= {name: series.mean(), f"{name}_sd": series.std()}
        return row


@dataclass(frozen=True, repr=False, eq=False)
class Race:
    entries: tuple[RaceEntry, ...]  # ordered by scenario, then by policy
    policy_count: int
    run_count: int
    seed: int

    def group_by_scenario(self) -> list[tuple[RaceEntry, ...]]:
        offsets = range(0, len(self.entries), self.policy_count)
        return [self.entries[offset : offset + self.policy_count] for offset in offsets]

    def to_frame(self) -> pl.DataFrame:
        frame = pl.DataFrame([entry.to_dict() for entry in self.entries], infer_schema_length=None)
        return frame.with_columns(pl.exclude("scenario", "policy").cast(pl.Float64))


@dataclass(frozen=True, eq=False)
class _RunMetrics:
    """The results of one policy in one run."""

    regret: float
    regret_full_order: float
    spearman: float
    final_spearman: float
    curve: Floats
    score: Any


def run_race(
    scenarios: Sequence[ScenarioSource],
    policies: Sequence[str | Policy],
    run_count: int = 30,
    seed: int = 0,
    score: ScoreFunction | None = None,
    learner: Learner | None = None,
) -> Race:
    """Simulate every policy in every scenario. `score` runs in the worker that holds the log."""
    resolved_scenarios = [resolve_scenario(scenario) for scenario in scenarios]
    resolved_policies = [resolve_policy(policy) for policy in policies]
    _validate_race(resolved_scenarios, len(policies), run_count, seed, learner)
    tasks = [
        (scenario, run_index) for scenario in resolved_scenarios for run_index in range(run_count)
    ]
    evaluate = partial(_evaluate_policies, resolved_policies, learner, seed, score)
    task_results = parallel.parallel_map(evaluate, tasks, "Simulating policies")

    names = deduplicate_names([scenario.name for scenario in resolved_scenarios])
    entries = []
    for index, (name, scenario) in enumerate(zip(names, resolved_scenarios, strict=True)):
        metrics_by_policy = zip(
            *task_results[index * run_count : (index + 1) * run_count], strict=True
        )
        for policy, metrics in zip(policies, metrics_by_policy, strict=True):
            entries.append(_build_entry(name, _get_label(policy), scenario.students, metrics))
    return Race(tuple(entries), len(policies), run_count, seed)


def _get_label(policy: str | Policy) -> str:
    """Return a string such as `random-share:0.10` verbatim: it is the caller's lookup key."""
    return policy if isinstance(policy, str) and ":" in policy else resolve_policy(policy).name


def _validate_race(
    scenarios: list[Scenario], policy_count: int, run_count: int, seed: int, learner: Learner | None
) -> None:
    if not scenarios:
        raise InputError("A race needs a scenario. Name one, such as incremental.")
    if not policy_count:
        raise InputError("A race needs a policy. Name one, such as first-k:20.")
    if run_count < 1:
        raise InputError(f"{format_option('runs')} must be 1 or more, not {run_count}.")
    limits.RACE_RUNS.check(
        run_count * len(scenarios) * policy_count,
        "The race has",
        f"Pass a lower {format_option('runs')} value.",
    )
    for scenario in scenarios:
        validate_simulation(scenario, seed, learner)


def _evaluate_policies(
    policies: list[Policy],
    learner: Learner | None,
    seed: int,
    score: ScoreFunction | None,
    task: tuple[Scenario, int],
) -> list[_RunMetrics]:
    scenario, run_index = task
    run = SimulationRun(scenario, learner, seed, run_index)
    return [_evaluate_policy(run, policy, score) for policy in policies]


def _evaluate_policy(
    run: SimulationRun, policy: Policy, score: ScoreFunction | None
) -> _RunMetrics:
    rank = compute_dense_ranks(run.course.difficulty)
    attempted_chunks, planned_chunks, builder = [], [], SimulationBuilder(run)
    for orders, batch in run.simulate_batches(policy):
        correlation = compute_spearman_by_student(batch.item, batch.lengths, rank)
        attempted_chunks.append(correlation)
        if len(batch.item) < orders.size or run.scenario.reorders_items:
            full_lengths = np.full(len(orders), len(rank))
            correlation = compute_spearman_by_student(orders.ravel(), full_lengths, rank)
        planned_chunks.append(correlation)
        if score is not None:
            builder.add_batch(batch)
    correlation = np.concatenate(attempted_chunks)
    student_count = len(correlation)
    final_offset = student_count - max(1, round(FINAL_FRACTION * student_count))
    return _RunMetrics(
        regret=float(np.nansum(1 - correlation)),
        regret_full_order=float(np.nansum(1 - np.concatenate(planned_chunks))),
        spearman=float(_compute_bin_means(correlation, [0])[0]),
        final_spearman=float(_compute_bin_means(correlation, [final_offset])[0]),
        curve=_compute_bin_means(correlation, _compute_bin_offsets(student_count)),
        score=None if score is None else score(builder.build(policy)),
    )


def _compute_bin_offsets(student_count: int) -> range:
    bin_size = max(MIN_STUDENTS_PER_BIN, math.ceil(student_count / MAX_BIN_COUNT))
    return range(0, student_count, bin_size)


def _compute_bin_means(values: Floats, offsets: Sequence[int]) -> Floats:
    """Return the mean from each offset to the next one or to the end, ignoring NaN."""
    counts = np.add.reduceat(~np.isnan(values), offsets, dtype=np.float64)
    counts[counts == 0] = np.nan
    return np.asarray(np.add.reduceat(np.nan_to_num(values), offsets) / counts)


def _build_entry(
    scenario_name: str, policy_name: str, student_count: int, runs: Sequence[_RunMetrics]
) -> RaceEntry:
    return RaceEntry(
        scenario=scenario_name,
        policy=policy_name,
        regret=np.array([run.regret for run in runs]),
        regret_full_order=np.array([run.regret_full_order for run in runs]),
        spearman=np.array([run.spearman for run in runs]),
        final_spearman=np.array([run.final_spearman for run in runs]),
        curves=np.array([run.curve for run in runs]),
        curve_student_counts=np.array([*_compute_bin_offsets(student_count)[1:], student_count]),
        scores=tuple(run.score for run in runs),
    )
