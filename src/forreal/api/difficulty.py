"""`difficulty`: item difficulty, corrected for learning and drop-out."""

from typing import TYPE_CHECKING, Any, Literal, Unpack

import polars as pl

from forreal._utils import parallel
from forreal._utils.seeds import check_seed
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.io.options import ReadKeywords
from forreal.item_difficulty.estimation import (
    DEFAULT_RANK_CHANGE_COUNT,
    Difficulty,
    estimate_log_difficulty,
)
from forreal.reporting.text.difficulty import summarize_difficulty

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class DifficultyResult(PlottedResult[Difficulty]):
    """The result of `forreal.difficulty`.

    Difficulty is in natural log time, or in logits of a wrong answer. It is centred on 0, and
    higher is harder.
    """

    title = "Which items are really hard?"

    @property
    def measure(self) -> str:
        """The outcome that difficulty is measured by: `time` or `correct`."""
        return self._analysis.measure

    @property
    def identified(self) -> Literal["yes", "if-smooth", "no"]:
        """Whether the order separates difficulty from learning. With `no`, nothing is corrected."""
        return self._analysis.identified

    @property
    def reason(self) -> str | None:
        """Why `identified` is `no`, and otherwise None.

        One of `fixed-order`, `skips`, `ties`, `unknown-order` and `self-selection`.
        """
        return None if self._analysis.reason is None else str(self._analysis.reason)

    @property
    def variation(self) -> dict[str, Any] | None:
        """What makes the items' positions vary, as in `to_dict()["variation"]`."""
        variation = self._analysis.identifiability.variation
        return None if variation is None else variation.to_dict()

    @property
    def student_effects(self) -> Literal["random", "fixed"] | None:
        """`fixed` if students select their items by ability; None if `identified` is `no`."""
        return self._analysis.student_effects

    @property
    def fixedness(self) -> float:
        """The fraction of the variance of log position that the item explains; 0 for a shuffle."""
        return self._analysis.identifiability.overall.fixedness

    @property
    def items(self) -> pl.DataFrame:
        """One row per item, hardest first. The same as `to_frame()`."""
        return self._analysis.items

    @property
    def curve(self) -> pl.DataFrame:
        """The learning curve, which is empty if `identified` is `no`.

        Each row has an `axis` (`position` or `opportunity`), the value `at` on that axis, its
        number of `attempts`, and the `gain` since the first attempt with its 95% interval from
        `low` to `high`.
        """
        return self._analysis.curve

    @property
    def slope_sd(self) -> float:
        """The sd of the items' gains from learning, relative to the mean; 0 if not significant."""
        return self._analysis.slope_sd

    @property
    def bias(self) -> dict[str, Any] | None:
        """The size and causes of naive minus corrected difficulty, as in `to_dict()["bias"]`."""
        return None if self._analysis.bias is None else self._analysis.bias.to_dict()

    @property
    def counts(self) -> dict[str, int]:
        """The sample sizes and the numbers of excluded attempts, as in `to_dict()["counts"]`."""
        return self._analysis.counts.to_dict()

    def rank_changes(self, max_count: int = DEFAULT_RANK_CHANGE_COUNT) -> pl.DataFrame:
        """List the items whose rank the correction changes most.

        Parameters
        ----------
        max_count
            The maximum number of rows.

        Returns
        -------
        polars.DataFrame
            The largest change first. Rank 1 is the easiest item.

        Examples
        --------
        >>> forreal.difficulty("log.csv").rank_changes(3).columns
        ['item', 'naive_rank', 'corrected_rank', 'change']
        """
        return self._analysis.rank_changes(max_count)

    def to_frame(self) -> pl.DataFrame:
        """Return one row per item, hardest first, with naive and corrected difficulty."""
        return self._analysis.items

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints, as plain Python values."""
        return self._analysis.to_dict() | {"notes": self.summarize()}

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the table."""
        return summarize_difficulty(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the table as printed, with few enough columns for a terminal."""
        columns = ["item", "attempts", "naive"]
        if self.identified != "no":
            columns += ["corrected", "low", "high"]
        if self._analysis.counts.group_count > 1:
            columns.append("group")
        return self.items.select(columns)

    def plot(self) -> "Figure":
        """Return a figure of each item's naive and corrected difficulty."""
        from forreal.reporting.plots.difficulty import plot_difficulty

        return plot_difficulty(self._analysis)

    def plot_all(self) -> "list[Figure]":
        """Return `plot()` and, unless `identified` is `no`, the learning curve and the bias."""
        from forreal.reporting.plots.bias import plot_bias
        from forreal.reporting.plots.learning_curve import plot_learning_curve

        if self._analysis.bias is None:
            return [self.plot()]
        return [self.plot(), plot_learning_curve(self._analysis), plot_bias(self._analysis)]


def difficulty(
    log: Source,
    *,
    measure: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> DifficultyResult:
    """Estimate each item's difficulty, corrected for learning and drop-out.

    Parameters
    ----------
    log
        A Log, a path or a frame. It needs items, and solving times or answers.
    measure
        `time` or `correct`. The default is time, if the log has any.
    seed, jobs, scheduler
        Accepted for consistency with the other analyses. The result does not depend on them.
    **read_options
        The options of `forreal.read`, such as `item="task"`.

    Returns
    -------
    DifficultyResult
        Naive and corrected difficulty with 95% intervals, the learning curve, and whether the
        log's order allows the correction.

    Examples
    --------
    >>> result = forreal.difficulty("log.csv", measure="correct")
    >>> result.measure
    'correct'
    >>> result.to_frame().columns[:6]
    ['item', 'attempts', 'naive', 'corrected', 'low', 'high']
    """
    check_seed(seed)
    resolved_log = resolve_log(log, read_options)
    with parallel.parallel_config(jobs, scheduler):
        analysis = estimate_log_difficulty(resolved_log, measure)
    return DifficultyResult(analysis, resolved_log.read_report.paths)
