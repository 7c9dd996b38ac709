"""Compare ordering policies on scenarios fitted to a log, and recommend one.

A design is an ordering policy, seen as the experimental design that it gives the log.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forreal._utils import progress
from forreal._utils.seeds import check_seed
from forreal.data.log import Log
from forreal.data.problems import aggregate_steps, has_steps
from forreal.errors import InputError, format_option
from forreal.item_difficulty.identifiability import Identified
from forreal.item_difficulty.preparation import DifficultyData, prepare_difficulty_data
from forreal.planning.policy_scores import PolicyScore, list_candidate_policies, score_policies
from forreal.planning.scenario_fitting import ScenarioFitter
from forreal.simulation.scenario import Scenario

DEFAULT_RELATIVE_RMSE = 0.15  # the default target, as a fraction of the items' sd
MIN_ITEM_SD = 0.3  # in noise sds: a floor on the items' sd, for that default
MIN_LOG_STUDENTS = 5
MIN_SIMULATED_STUDENTS, MAX_SIMULATED_STUDENTS = 100, 20_000  # per run
ATTEMPT_BUDGET_PER_RUN, ATTEMPT_BUDGET_PER_DESIGN = 125_000, 500_000
MIN_RUNS, MAX_RUNS = 7, 12  # per design, over all scenarios
MAX_SAMPLE_SIZE_RATIO = 3.0  # a design is feasible up to this multiple of the smallest sample size
SPEARMAN_MARGIN = 0.2  # the difference in order quality that counts as substantial


@dataclass(frozen=True)
class CurrentDesignScore:
    """The scores of the real log, comparable with those of a `PolicyScore`."""

    rmse: float
    spearman_served: float


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """The scores of the candidate designs, and the recommendation."""

    measure: str
    identified: Identified
    current: CurrentDesignScore | None  # None if the log's learning curve is unknown
    designs: tuple[PolicyScore, ...]
    recommended: str
    recommended_without_model: str  # the best policy that does not sort by estimated difficulty
    precision: float  # the target RMSE
    future_student_count: int
    scenarios: tuple[Scenario, ...]  # several if the log's learning curve is unknown
    log_item_count: int
    run_count: int  # per design and scenario
    seed: int
    is_by_problem: bool = False  # whether the log's steps were aggregated to problems

    @property
    def scenario(self) -> Scenario:
        """The fitted scenario, or the middle one of several."""
        return self.scenarios[len(self.scenarios) // 2]

    @property
    def students_needed(self) -> int | None:
        return self.get_design(self.recommended).students_needed

    @property
    def total_gains(self) -> list[float]:
        """Each scenario's gain at its last position."""
        return [(scenario.learning.curve or [0.0])[-1] for scenario in self.scenarios]

    @property
    def is_precision_reached(self) -> bool:
        """Whether the log itself already reaches the target RMSE."""
        return self.current is not None and self.current.rmse <= self.precision

    @property
    def is_current_order_better(self) -> bool:
        """Whether the real orders follow difficulty substantially better than the base order."""
        threshold = self.get_design("ordered").spearman_served + SPEARMAN_MARGIN
        return self.current is not None and self.current.spearman_served > threshold

    @property
    def is_full_shuffle_better(self) -> bool:
        """Whether `random` dominates the recommended design."""
        return self.get_design("random").is_better_than(self.get_design(self.recommended))

    def get_design(self, policy: str) -> PolicyScore:
        return next(design for design in self.designs if design.policy == policy)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.designs, schema_overrides={"students_needed": pl.Int64})

    def to_dict(self) -> dict[str, Any]:
        return {
            "measure": self.measure,
            "identified": self.identified,
            "now": None if self.current is None else asdict(self.current),
            "recommended": self.recommended,
            "students_needed": self.students_needed,
            "best_on_own_order": self.recommended_without_model,
            "precision": self.precision,
            "students": self.future_student_count,
            "simulated_students": self.scenario.students,
            "simulated_items": self.scenario.items.size,
            "gains": self.total_gains,
            "runs": self.run_count,
            "seed": self.seed,
            "by_problem": self.is_by_problem,
            "designs": [asdict(design) for design in self.designs],
        }


class _Selection(NamedTuple):
    best: PolicyScore
    best_without_model: PolicyScore


def plan_order(
    log: Log,
    measure: str | None = None,
    seed: int = 0,
    student_count: int | None = None,
    precision: float | None = None,
) -> Plan:
    """Validate the options, and run `build_plan` on `log`, or on its problems if it has steps."""
    _validate_options(seed, student_count, precision)
    data = prepare_difficulty_data(aggregate_steps(log), measure)
    return replace(build_plan(data, seed, student_count, precision), is_by_problem=has_steps(log))


def build_plan(
    data: DifficultyData,
    seed: int = 0,
    student_count: int | None = None,
    precision: float | None = None,
) -> Plan:
    """Plan for `student_count` future students, and a target RMSE of `precision`."""
    fitter = ScenarioFitter.from_data(data)
    if fitter.max_length < 2:
        raise InputError("A plan needs students who meet two items or more, and the log has none.")
    if fitter.student_count < MIN_LOG_STUDENTS:
        raise InputError(
            f"A plan needs {MIN_LOG_STUDENTS} students or more, to tell items from noise, and the "
            f"log has {fitter.student_count}. Until then, `forreal next` serves a safe order."
        )
    future_student_count = student_count or fitter.student_count
    with progress.track_task("Fitting a scenario"):
        scenarios = _build_scenarios(fitter, future_student_count)
    precision = precision or _choose_target_rmse(fitter, scenarios)
    run_count = _choose_run_count(fitter, scenarios)
    policies = list_candidate_policies(len(fitter.selected_items))
    designs = score_policies(scenarios, policies, run_count, seed, precision)

    # Refining a sample size can change the selection, so repeat until the selected are refined.
    refined: set[PolicyScore] = set()
    while not refined.issuperset(selection := _select_designs(designs, future_student_count)):
        updates = {
            design: _refine_sample_size(design, fitter, seed, precision)
            for design in set(selection) - refined
        }
        designs = [updates.get(design, design) for design in designs]
        refined.update(updates.values())

    current = None
    if len(scenarios) == 1:
        current = CurrentDesignScore(
            fitter.compute_current_rmse(), fitter.compute_current_spearman()
        )
    return Plan(
        measure=data.measure,
        identified=fitter.identified,
        current=current,
        designs=tuple(designs),
        recommended=selection.best.policy,
        recommended_without_model=selection.best_without_model.policy,
        precision=precision,
        future_student_count=future_student_count,
        scenarios=tuple(scenarios),
        log_item_count=data.outcome.design.item_count,
        run_count=run_count,
        seed=seed,
    )


def _validate_options(seed: int, student_count: int | None, precision: float | None) -> None:
    check_seed(seed)
    if student_count is not None and student_count < 1:
        raise InputError(f"{format_option('students')} must be 1 or more, not {student_count}.")
    if precision is not None and not 1e-6 <= precision <= 1e6:
        raise InputError(
            f"{format_option('precision')} must be an RMSE from 1e-6 to 1e6, such as 0.1, "
            f"not {precision}."
        )


def _build_scenarios(fitter: ScenarioFitter, student_count: int) -> list[Scenario]:
    """Return scenarios with `student_count` students, clipped to the simulation budget."""
    max_count = min(ATTEMPT_BUDGET_PER_RUN / fitter.mean_length, MAX_SIMULATED_STUDENTS)
    return fitter.build_scenarios(int(min(max(student_count, MIN_SIMULATED_STUDENTS), max_count)))


def _choose_run_count(fitter: ScenarioFitter, scenarios: list[Scenario]) -> int:
    affordable_count = ATTEMPT_BUDGET_PER_DESIGN / (scenarios[0].students * fitter.mean_length)
    return math.ceil(min(max(affordable_count, MIN_RUNS), MAX_RUNS) / len(scenarios))


def _choose_target_rmse(fitter: ScenarioFitter, scenarios: list[Scenario]) -> float:
    """Return the default target, rounded to two significant figures."""
    item_sds = [np.std(np.array(scenario.items.difficulty)) for scenario in scenarios]
    item_sd = max(float(np.median(item_sds)), MIN_ITEM_SD * fitter.noise_sd)
    return float(f"{DEFAULT_RELATIVE_RMSE * item_sd:.2g}")


def _select_designs(designs: list[PolicyScore], future_student_count: int) -> _Selection:
    """Select the feasible design with the best order quality.

    Order quality is capped at that of the base order, which may have reasons other than difficulty.
    A design that a partial shuffle dominates is excluded.
    """
    ordered, *randomized, model = designs
    sample_sizes = {design: design.students_needed or math.inf for design in designs}
    min_sample_size = min(sample_sizes[design] for design in randomized)
    max_sample_size = max(future_student_count, MAX_SAMPLE_SIZE_RATIO * min_sample_size)
    feasible = [design for design in randomized if sample_sizes[design] <= max_sample_size]
    partial_shuffles = [design for design in feasible if design.policy != "random"]
    undominated = [
        design
        for design in feasible
        if not any(other.is_better_than(design) for other in partial_shuffles)
    ]
    best_randomized = max(
        undominated,
        key=lambda design: (
            min(design.spearman_served, ordered.spearman_served),
            design.spearman_usual,
        ),
    )
    is_model_better = (
        sample_sizes[model] <= max_sample_size
        and model.spearman_served > best_randomized.spearman_served
    )
    return _Selection(model if is_model_better else best_randomized, best_randomized)


def _refine_sample_size(
    design: PolicyScore, fitter: ScenarioFitter, seed: int, target_rmse: float
) -> PolicyScore:
    """Simulate again near `students_needed`, since the 1 / sqrt(n) extrapolation is approximate."""
    assert design.students_needed is not None
    scenarios = _build_scenarios(fitter, design.students_needed)
    run_count = _choose_run_count(fitter, scenarios)
    (score,) = score_policies(scenarios, [design.policy], run_count, seed + 1, target_rmse)
    return replace(design, students_needed=score.students_needed)
