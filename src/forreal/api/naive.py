"""`naive_difficulty`: each item's uncorrected mean, with a bootstrap interval."""

from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils import parallel
from forreal._utils.arrays import Floats
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.io.options import ReadKeywords
from forreal.ordering.naive import NaiveDifficulty, estimate_naive_difficulty
from forreal.reporting.text.ordering import summarize_naive_difficulty

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class NaiveResult(PlottedResult[NaiveDifficulty]):
    """The result of `naive_difficulty`. Its arrays are aligned with `items`."""

    title = "Naive item difficulty"

    @property
    def measure(self) -> str:
        """`time` if the means are log times, `correct` if they are error rates."""
        return self._analysis.measure

    @property
    def items(self) -> pl.Series:
        """The item ids."""
        return self._analysis.items

    @property
    def mean(self) -> Floats:
        """Each item's mean over first attempts; NaN without data."""
        return self._analysis.mean

    @property
    def low(self) -> Floats:
        """The lower bound of each 95% interval; NaN for an item without one."""
        return self._analysis.low

    @property
    def high(self) -> Floats:
        """The upper bound of each 95% interval; NaN for an item without one."""
        return self._analysis.high

    def to_frame(self) -> pl.DataFrame:
        """Return one row per item: `item`, `attempts`, `mean`, `low` and `high`."""
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return {"measure": self.measure, "items": self.to_frame().to_dicts()}

    def summarize(self) -> list[str]:
        return summarize_naive_difficulty(self._analysis)

    def plot(self) -> "Figure":
        from forreal.reporting.plots.naive import plot_naive_difficulty

        return plot_naive_difficulty(self._analysis)


def naive_difficulty(
    log: Source,
    *,
    measure: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> NaiveResult:
    """Compute each item's mean over first attempts, with a bootstrap interval over students.

    The means are biased by learning and drop-out. `difficulty` corrects that bias.

    Parameters
    ----------
    log
        A `Log`, a path or a frame, with items.
    measure
        `time` or `correct`. By default, `time` if the log has solving times.
    seed
        The seed of the bootstrap.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler. Neither affects the result.
    **read_options
        How to read `log`, as for `forreal.read`.

    Returns
    -------
    NaiveResult

    Examples
    --------
    >>> forreal.naive_difficulty("log.csv", measure="correct").to_frame().columns
    ['item', 'attempts', 'mean', 'low', 'high']
    """
    log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        return NaiveResult(estimate_naive_difficulty(log, seed, measure), log.read_report.paths)
