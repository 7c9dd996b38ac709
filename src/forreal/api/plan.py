"""`plan`: the ordering policy that lets difficulty be measured at the least cost."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import polars as pl

from forreal._utils import parallel
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.io.options import ReadKeywords
from forreal.planning.plan import Plan, plan_order
from forreal.reporting.text.plan import summarize_plan
from forreal.simulation.scenario import Scenario

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PlanResult(PlottedResult[Plan]):
    """The result of `forreal.plan`. `save("name.toml")` writes the scenario fitted to the log."""

    title = "What should change?"
    suffixes = (".toml", *PlottedResult.suffixes)

    @property
    def recommended(self) -> str:
        """The recommended policy, in the form that `policy=` takes, such as `window:10`."""
        return self._analysis.recommended

    @property
    def students_needed(self) -> int | None:
        """The number of students with which the recommended policy reaches `precision`."""
        return self._analysis.students_needed

    @property
    def precision(self) -> float:
        """The target RMSE of difficulty."""
        return self._analysis.precision

    @property
    def current_rmse(self) -> float | None:
        """The RMSE that the log itself reaches; None if its learning curve is unknown."""
        return None if self._analysis.current is None else self._analysis.current.rmse

    @property
    def measure(self) -> str:
        """The outcome that difficulty is measured by: `time` or `correct`."""
        return self._analysis.measure

    @property
    def identified(self) -> Literal["yes", "if-smooth", "no"]:
        """Whether the log's order separates difficulty from learning."""
        return self._analysis.identified

    @property
    def scenario(self) -> Scenario:
        """The scenario fitted to the log, or the middle one of `scenarios`."""
        return self._analysis.scenario

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        """The simulated scenarios: one, or three gains if the learning curve is unknown."""
        return self._analysis.scenarios

    def to_frame(self) -> pl.DataFrame:
        """Return one row per policy, with its RMSE, order quality and required sample size."""
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain Python values."""
        return self._analysis.to_dict() | {"notes": self.summarize()}

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the table."""
        return summarize_plan(self._analysis)

    def plot(self) -> "Figure":
        """Return a figure of each policy's RMSE and order quality."""
        from forreal.reporting.plots.plan import plot_plan

        return plot_plan(self._analysis)

    def _write_file(self, temporary_path: Path, file_name: str) -> None:
        if file_name.endswith(".toml"):
            temporary_path.write_text(self.scenario.to_toml(), encoding="utf-8")
        else:
            super()._write_file(temporary_path, file_name)


def plan(
    log: Source,
    *,
    measure: str | None = None,
    students: int | None = None,
    precision: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> PlanResult:
    """Compare ordering policies on a scenario fitted to the log, and recommend one.

    Parameters
    ----------
    log
        A Log, a path or a frame. It needs items, and solving times or answers.
    measure
        `time` or `correct`. The default is time, if the log has any.
    students
        The number of future students. The default is the number in the log.
    precision
        The target RMSE of difficulty. The default is 0.15 times the items' sd.
    seed
        The seed of the simulations.
    jobs
        The number of threads. The default is one per core. The result does not depend on it.
    scheduler
        The address of a Dask scheduler to run the simulations on.
    **read_options
        The options of `forreal.read`, such as `item="task"`.

    Returns
    -------
    PlanResult
        The recommended policy, the students that it needs, and the scores of all candidates.

    Examples
    --------
    >>> result = forreal.plan("log.csv", students=100, precision=0.5)
    >>> result.to_frame().columns
    ['policy', 'rmse', 'spearman_served', 'spearman_usual', 'students_needed']
    >>> result.recommended in result.to_frame()["policy"]
    True
    """
    resolved_log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        analysis = plan_order(resolved_log, measure, seed, students, precision)
    return PlanResult(analysis, resolved_log.read_report.paths)
