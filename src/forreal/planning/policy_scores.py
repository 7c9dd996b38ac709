"""Simulated precision and order quality of ordering policies."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.errors import InputError
from forreal.item_difficulty.mixed_model.fit import FAST_SETTINGS, fit_mixed_model
from forreal.item_difficulty.preparation import prepare_difficulty_data
from forreal.planning.scenario_fitting import compute_mean_spearman
from forreal.simulation.course import generate_names
from forreal.simulation.race import run_race
from forreal.simulation.scenario import Scenario
from forreal.simulation.simulator import Simulation

SHUFFLED_FRACTIONS = (0.02, 0.05, 0.1, 0.3)  # of the students
WINDOW_FRACTIONS = (0.1, 0.25)  # of the items
LEVEL_SIZES = (4, 10)  # in items
MIN_SHUFFLED_STUDENTS = 30  # with fewer, the estimates depend heavily on individual students
_SCORING_SETTINGS = replace(
    FAST_SETTINGS, max_iterations=4, step_tolerance=0.5, max_variance_rows=20_000
)


@dataclass(frozen=True)
class PolicyScore:
    """One row of a plan's table. The field names are its columns and JSON keys."""

    policy: str
    rmse: float  # of corrected difficulty; under `ordered`, of naive difficulty
    spearman_served: float  # of the served order with true difficulty
    spearman_usual: float  # of the served order with the course's base order
    students_needed: int | None  # to reach the target RMSE; None if no sample size does

    def is_better_than(self, other: "PolicyScore") -> bool:
        """Return whether it dominates `other` in RMSE, order quality and sample size."""
        return (
            (self.students_needed or math.inf) <= (other.students_needed or math.inf)
            and self.rmse < other.rmse
            and self.spearman_served > other.spearman_served
        )


class _RunScore(NamedTuple):
    mean_squared_error: float
    spearman_served: float
    spearman_usual: float


def list_candidate_policies(item_count: int) -> list[str]:
    """Return the policies to compare, from `ordered` to `model`, sized for `item_count` items."""
    widths = sorted({max(round(item_count * fraction), 2) for fraction in WINDOW_FRACTIONS})
    level_counts = sorted({round(item_count / size) for size in LEVEL_SIZES}, reverse=True)
    return [
        "ordered",
        *(f"random-share:{fraction}" for fraction in SHUFFLED_FRACTIONS),
        *(f"window:{width}" for width in widths if width < item_count),
        *(f"levels:{count}" for count in level_counts if count > 1),
        "random",
        "model",
    ]


def score_policies(
    scenarios: list[Scenario], policies: list[str], run_count: int, seed: int, target_rmse: float
) -> list[PolicyScore]:
    """Simulate each policy `run_count` times on each scenario.

    The RMSE is the worst over the scenarios. The correlations are those of the scenario in which
    the first policy serves its best order.
    """
    scenarios = [_normalize_item_names(scenario) for scenario in scenarios]
    means = np.array(
        [_compute_mean_scores(scenarios, policy, run_count, seed) for policy in policies]
    )
    mean_squared_error, served, usual = np.moveaxis(means, 2, 0)  # each [policies, scenarios]
    rmse = np.sqrt(mean_squared_error.max(axis=1))
    reference_scenario = served[0].argmax()
    return [
        PolicyScore(
            policy=policy,
            rmse=float(rmse[index]),
            spearman_served=float(served[index, reference_scenario].round(3)),
            spearman_usual=float(usual[index, reference_scenario].round(3)),
            students_needed=_estimate_sample_size(
                policy, scenarios[0].students, float(rmse[index]) / target_rmse
            ),
        )
        for index, policy in enumerate(policies)
    ]


def _compute_mean_scores(
    scenarios: list[Scenario], policy: str, run_count: int, seed: int
) -> Floats:
    """Return the mean `_RunScore`, [scenarios, 3]. Policies share their random numbers."""
    if policy == "model":  # it refits about 50 times per run
        run_count = math.ceil(run_count / 2)
    entries = run_race(scenarios, [policy], run_count, seed, _score_simulation).entries
    return np.array([np.mean(entry.scores, axis=0) for entry in entries])


def _estimate_sample_size(policy: str, simulated_count: int, error_ratio: float) -> int | None:
    """Return the students needed, if `simulated_count` give `error_ratio` times the target RMSE.

    The RMSE is taken to fall as 1 / sqrt(students). The result is rounded up to two significant
    figures, and to a multiple of 10.
    """
    if policy == "ordered":
        return None
    kind, _, argument = policy.partition(":")
    shuffled_fraction = float(argument) if kind == "random-share" else 1.0
    student_count = max(simulated_count * error_ratio**2, MIN_SHUFFLED_STUDENTS / shuffled_fraction)
    step = 10 ** max(int(math.log10(student_count)) - 1, 1)
    return int(math.ceil(student_count / step) * step)


def _normalize_item_names(scenario: Scenario) -> Scenario:
    """Replace the item names, whose sort order would otherwise determine the random draws."""
    names = generate_names("i", scenario.items.size).to_list()
    return scenario.changed(items={"names": names, "base_order": names})


def _score_simulation(simulation: Simulation) -> _RunScore:
    log, course = simulation.log, simulation.course
    assert log.item is not None
    course_codes = course.names.search_sorted(log.item.names).to_numpy().astype(np.int32)
    item, lengths = course_codes[log.item.codes], np.diff(log.compute_student_offsets())
    errors = _estimate_course_difficulty(simulation, course_codes) - course.difficulty
    base_position = np.argsort(course.base).astype(np.float64)
    return _RunScore(
        mean_squared_error=float(np.var(errors)),
        spearman_served=compute_mean_spearman(item, lengths, course.difficulty),
        spearman_usual=compute_mean_spearman(item, lengths, base_position),
    )


def _estimate_course_difficulty(simulation: Simulation, course_codes: Ints) -> Floats:
    """Estimate every item of the course from the simulated log. One without data gets the mean.

    `course_codes` maps the log's item codes to the course's.
    """
    true_difficulty = simulation.course.difficulty
    estimates = np.full(len(true_difficulty), true_difficulty.mean())
    try:
        data = prepare_difficulty_data(simulation.log, is_randomized=True)
    except InputError:  # every answer was the same
        return estimates
    if simulation.policy == "ordered" or data.has_fixed_order:
        effect = data.outcome.compute_naive_difficulty()
    else:
        effect = fit_mixed_model(data.outcome, _SCORING_SETTINGS).item_effect
    design = data.outcome.design
    items = course_codes[design.source_item]
    mean_error = np.average(effect - true_difficulty[items], weights=design.item_attempt_counts)
    estimates[items] = effect - mean_error
    return estimates
