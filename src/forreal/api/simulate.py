"""`scenario`, `simulate` and `race`: simulated students under ordering policies."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from forreal._utils import files, parallel
from forreal._utils.arrays import Bools, Floats
from forreal.api.result import PlottedResult, Result
from forreal.data.log import Log
from forreal.errors import InputError, format_option
from forreal.io.writers import TABLE_SUFFIXES, save_table
from forreal.ordering.policies import PAPER_POLICIES
from forreal.ordering.policy import Policy
from forreal.reporting.text.simulation import summarize_race, summarize_simulation
from forreal.simulation.course import Course
from forreal.simulation.learner import Learner
from forreal.simulation.race import Race, RaceEntry, ScoreFunction, run_race
from forreal.simulation.scenario import Scenario
from forreal.simulation.scenario_files import ScenarioSource, get_scenario_paths, resolve_scenario
from forreal.simulation.simulator import Simulation, simulate_log

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY_ROW_COUNT = 5


class SimulationResult(Result[Simulation]):
    """The result of `simulate`: a log and its ground truth.

    `save` writes the log. Any function that takes a log also takes this result, or its `log`.
    """

    title = "A simulated log"
    suffixes = TABLE_SUFFIXES

    @property
    def log(self) -> Log:
        """The simulated attempts. Student ids are numbered in order of arrival."""
        return self._analysis.log

    @property
    def scenario(self) -> Scenario:
        """The scenario that was simulated."""
        return self._analysis.scenario

    @property
    def policy(self) -> str:
        """The name of the policy."""
        return self._analysis.policy

    @property
    def seed(self) -> int:
        """The seed of the simulation."""
        return self._analysis.seed

    @property
    def course(self) -> Course:
        """The items' true parameters as arrays, as `Learner.answer` receives them."""
        return self._analysis.course

    @property
    def difficulty(self) -> Floats:
        """The true difficulty of each item in the log, in the order of `log.item.names`."""
        return self._analysis.difficulty

    @property
    def starting_skill(self) -> Floats:
        """The starting skill of each student in the log."""
        return self._analysis.starting_skill

    @property
    def explored(self) -> Bools:
        """Whether the policy chose a random order, for each student in the log."""
        return self._analysis.explored

    @property
    def known(self) -> Bools | None:
        """The hidden BKT state before each row's answer, or None for other answer models."""
        return self._analysis.known

    def truth(self) -> pl.DataFrame:
        """Return the true parameters of every item, including those that nobody attempted.

        Returns
        -------
        polars.DataFrame
            One row per item. With `items.discrimination` it has the column `discrimination`, and
            with a guessing floor `effective_difficulty`.

        Examples
        --------
        >>> forreal.simulate("step", students=5).truth().columns
        ['item', 'difficulty', 'slope', 'skill', 'group', 'base_position']
        """
        return self._analysis.truth()

    def student_truth(self) -> pl.DataFrame:
        """Return each student's starting skill, and whether the policy shuffled their order.

        Returns
        -------
        polars.DataFrame
            One row per student in the log.

        Examples
        --------
        >>> forreal.simulate("step", students=5).student_truth().columns
        ['student', 'starting_skill', 'explored']
        """
        return self._analysis.student_truth()

    def save_truth(self, path: files.PathLike) -> Path:
        """Write `truth()` to a file.

        Parameters
        ----------
        path
            The file to write. Its extension selects the table format.

        Returns
        -------
        pathlib.Path
            `path`.

        Examples
        --------
        >>> forreal.simulate("step", students=5).save_truth("truth.csv").name
        'truth.csv'
        """
        return save_table(self.truth(), path, self._inputs)

    def to_frame(self) -> pl.DataFrame:
        """Return the log. `order` is each attempt's position, or its timestamp if it has one."""
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return self._analysis.to_dict()

    def summarize(self) -> list[str]:
        return summarize_simulation(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        return self._analysis.to_frame(SUMMARY_ROW_COUNT)


class RaceResult(PlottedResult[Race]):
    """The result of `race`: the regret and convergence of each policy in each scenario."""

    title = "A race of ordering policies"

    @property
    def entries(self) -> tuple[RaceEntry, ...]:
        """The per-run results of each policy, ordered by scenario and then by policy."""
        return self._analysis.entries

    @property
    def run_count(self) -> int:
        """The number of runs of each scenario."""
        return self._analysis.run_count

    @property
    def seed(self) -> int:
        """The seed of the race."""
        return self._analysis.seed

    def to_frame(self) -> pl.DataFrame:
        """Return one row per entry: each metric's mean over the runs, and its sd between runs."""
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return {"runs": self.run_count, "seed": self.seed, "results": self.to_frame().to_dicts()}

    def summarize(self) -> list[str]:
        return summarize_race(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        regrets = pl.col("regret", "regret_sd", "regret_full_order").cast(pl.Decimal(scale=1))
        return self.to_frame().select("scenario", "policy", regrets, "final_spearman")

    def plot(self) -> "Figure":
        from forreal.reporting.plots.convergence import plot_convergence

        return plot_convergence(self._analysis)


def scenario(source: ScenarioSource) -> Scenario:
    """Load a scenario.

    Parameters
    ----------
    source
        A built-in name such as `incremental`, or the path of a TOML file.

    Returns
    -------
    Scenario
        Its `changed` method returns a modified copy.

    Examples
    --------
    >>> forreal.scenario("incremental").students
    1000
    """
    return resolve_scenario(source)


def simulate(
    scenario: ScenarioSource,
    policy: str | Policy = "ordered",
    *,
    students: int | None = None,
    learner: Learner | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> SimulationResult:
    """Simulate a log whose ground truth is known.

    Parameters
    ----------
    scenario
        A built-in name, the path of a TOML file, or a `Scenario`.
    policy
        A name such as `window:10`, or a custom `Policy`.
    students
        The number of students. By default, the scenario's.
    learner
        A custom `Learner`, which replaces the scenario's models of times and answers.
    seed
        The same seed gives the same items and students under every policy.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler. Neither affects the result.

    Returns
    -------
    SimulationResult

    Examples
    --------
    >>> simulation = forreal.simulate("incremental", "window:10", students=20)
    >>> len(simulation.log), simulation.truth().height
    (2000, 100)
    """
    with parallel.parallel_config(jobs, scheduler):
        simulation = simulate_log(_load_scenario(scenario, students), policy, seed, learner)
    return SimulationResult(simulation, get_scenario_paths([scenario]))


def race(
    scenarios: ScenarioSource | Sequence[ScenarioSource],
    policies: str | Policy | Sequence[str | Policy] = PAPER_POLICIES,
    *,
    runs: int = 30,
    students: int | None = None,
    learner: Learner | None = None,
    score: ScoreFunction | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> RaceResult:
    """Compare ordering policies on the same simulated students.

    Parameters
    ----------
    scenarios, policies
        One of each or a list, as for `simulate`. The default policies are `first-k:20`,
        `epsilon-greedy:0.05` and `periodic:20`.
    runs
        The number of independent draws of the items and students.
    students, learner, seed, jobs, scheduler
        As for `simulate`.
    score
        A function that is called with each simulation, and whose results become each entry's
        `scores`. Its argument has the data of a `SimulationResult`: `log`, `truth()`,
        `student_truth()`, `known`, `difficulty`, `to_frame()` and so on.

    Returns
    -------
    RaceResult

    Examples
    --------
    >>> result = forreal.race(
    ...     "step", ["ordered", "random"], runs=2, students=20, score=lambda run: len(run.log)
    ... )
    >>> [(entry.policy, entry.scores) for entry in result.entries]
    [('ordered', (2000, 2000)), ('random', (2000, 2000))]
    """
    if isinstance(scenarios, str) or not isinstance(scenarios, Sequence):
        scenarios = [scenarios]
    if isinstance(policies, str) or not isinstance(policies, Sequence):
        policies = [policies]
    loaded_scenarios = [_load_scenario(source, students) for source in scenarios]
    with parallel.parallel_config(jobs, scheduler):
        analysis = run_race(loaded_scenarios, policies, runs, seed, score, learner)
    return RaceResult(analysis, get_scenario_paths(scenarios))


def _load_scenario(source: ScenarioSource, student_count: int | None) -> Scenario:
    if student_count is None:
        return resolve_scenario(source)
    if student_count < 1:
        raise InputError(f"{format_option('students')} must be 1 or more, not {student_count}.")
    return resolve_scenario(source).changed(students=student_count)
