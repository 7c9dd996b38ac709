"""`fit_curves`: each skill's learning curve, and whether students learn."""

from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils import parallel
from forreal._utils.seeds import check_seed
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.curves.estimation import Curves, estimate_curves
from forreal.io.options import ReadKeywords
from forreal.reporting.text.curves import summarize_curves

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class CurvesResult(PlottedResult[Curves]):
    """The result of `forreal.fit_curves`.

    A gain is a rise in the probability of a right answer, or a fall in natural log time.
    """

    title = "Do students learn?"

    @property
    def measure(self) -> str:
        """The outcome that the curves follow: `correct` or `time`."""
        return self._analysis.measure

    @property
    def skills(self) -> pl.DataFrame:
        """One row per skill. The same as `to_frame()`."""
        return self._analysis.skills

    @property
    def points(self) -> pl.DataFrame:
        """One row per `skill` and `opportunity`, with the number of `students` who reached it.

        `observed` is their fraction of right answers, or their mean log time. `adjusted` allows for
        items and drop-out, with a 95% interval from `low` to `high`, and is null where the log
        cannot give it.
        """
        return self._analysis.points

    def to_frame(self) -> pl.DataFrame:
        """Return one row per skill: the verdict `learning`, its `reason`, and the `gain`."""
        return self._analysis.skills

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain Python values."""
        return self._analysis.to_dict() | {"notes": self.summarize()}

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the table."""
        return summarize_curves(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the table as printed, with few enough columns for a terminal."""
        return self.skills.select("skill", "students", "learning", "reason", "gain", "low", "high")

    def plot(self) -> "Figure":
        """Return a figure of the observed and adjusted curves of the most practiced skills."""
        from forreal.reporting.plots.curves import plot_curves

        return plot_curves(self._analysis)


def fit_curves(
    log: Source,
    *,
    measure: str | None = None,
    assume_random_order: bool = False,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> CurvesResult:
    """Estimate each skill's learning curve, adjusted for items and drop-out, and test its gain.

    Parameters
    ----------
    log
        A Log, a path or a frame. It needs answers or solving times.
    measure
        `correct` or `time`. The default is answers, if the log has both right and wrong ones.
    assume_random_order
        For a log without items: state that they came in random order, which allows a verdict.
    seed, jobs, scheduler
        Accepted for consistency with the other analyses. The result does not depend on them.
    **read_options
        The options of `forreal.read`, such as `skill="topic"`.

    Returns
    -------
    CurvesResult
        For each skill, the curve, its gain with a 95% interval, and a verdict of `yes`, `no` or
        `unknown` with its reason.

    Examples
    --------
    >>> result = forreal.fit_curves("log.csv")
    >>> result.to_frame().columns[:6]
    ['skill', 'learning', 'reason', 'gain', 'low', 'high']
    >>> result.points.columns
    ['skill', 'opportunity', 'students', 'observed', 'adjusted', 'low', 'high']
    """
    check_seed(seed)
    resolved_log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        analysis = estimate_curves(resolved_log, measure, assume_random_order)
    return CurvesResult(analysis, resolved_log.read_report.paths)
