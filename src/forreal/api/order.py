"""`order`: how fixed the item order is."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import polars as pl

from forreal._utils import parallel
from forreal._utils.formatting import deduplicate_names
from forreal.api.result import PlottedResult
from forreal.api.source import Source, resolve_log
from forreal.data.log import Log
from forreal.errors import InputError
from forreal.io.options import ReadKeywords
from forreal.ordering.profile import (
    OrderProfile,
    OrderProfiles,
    compute_order_profile,
    compute_order_profiles,
)
from forreal.reporting.text.ordering import summarize_order_profile, summarize_order_profiles

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class OrderResult(PlottedResult[OrderProfile]):
    """The result of `order`: the distribution of each item's position in one log."""

    title = "How fixed is the order?"

    @property
    def name(self) -> str:
        """The name of the log."""
        return self._analysis.name

    @property
    def items(self) -> pl.Series:
        """The item ids, sorted by median position."""
        return self._analysis.items

    @property
    def slope(self) -> float:
        """The slope of median position on rank: 1 if fixed, near 0 if random.

        It is NaN for one item, and if the order is unknown.
        """
        return self._analysis.slope

    @property
    def order_source(self) -> str:
        """What gives the order: `recorded`, `row-order`, `columns` or `unknown`."""
        return str(self._analysis.order_source)

    @property
    def intercept(self) -> float:
        """The intercept of that line."""
        return self._analysis.intercept

    @property
    def student_count(self) -> int:
        """The number of students."""
        return self._analysis.student_count

    @property
    def first_attempt_count(self) -> int:
        """The number of distinct pairs of a student and an item."""
        return self._analysis.first_attempt_count

    def to_frame(self) -> pl.DataFrame:
        """Return one row per item: the median and quartiles of its position, and its students."""
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return self._analysis.to_dict()

    def summarize(self) -> list[str]:
        return summarize_order_profile(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        return self.to_frame().with_columns(pl.col(pl.Float64).cast(pl.Decimal(scale=1)))

    def plot(self) -> "Figure":
        from forreal.reporting.plots.order_profile import plot_order_profile

        return plot_order_profile(self._analysis)


class OrdersResult(PlottedResult[OrderProfiles]):
    """The result of `order` with `each=True`: the profiles of several logs."""

    title = "How fixed is each order?"

    @property
    def profiles(self) -> tuple[OrderResult, ...]:
        """The result for each log, in the order given."""
        return tuple(OrderResult(profile, self._inputs) for profile in self._analysis.profiles)

    def to_frame(self) -> pl.DataFrame:
        """Return one row per log: its size, slope and intercept."""
        return self._analysis.to_frame()

    def to_dict(self) -> dict[str, Any]:
        return self._analysis.to_dict()

    def summarize(self) -> list[str]:
        return summarize_order_profiles(self._analysis)

    def plot(self) -> "Figure":
        from forreal.reporting.plots.order_overlay import plot_order_overlay

        return plot_order_overlay(self._analysis.profiles)

    def plot_all(self) -> "list[Figure]":
        from forreal.reporting.plots.order_profile import plot_order_profile

        profiles = self._analysis.profiles
        return [
            self.plot(),
            *(plot_order_profile(profile, show_title=True) for profile in profiles),
        ]


@overload
def order(
    log: Source,
    *,
    each: Literal[False] = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> OrderResult: ...
@overload
def order(
    log: Source,
    *,
    each: Literal[True],
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> OrdersResult: ...


def order(
    log: Source,
    *,
    each: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> OrderResult | OrdersResult:
    """Measure how fixed the order of the items is.

    Parameters
    ----------
    log
        A `Log`, a path or a frame, with items.
    each
        Compare several logs. `log` is then a list of logs, or a dict of logs by name.
    jobs, scheduler
        The number of threads, or the address of a Dask scheduler. Neither affects the result.
    **read_options
        How to read each log, as for `forreal.read`.

    Returns
    -------
    OrderResult or OrdersResult
        An `OrdersResult` if `each` is true.

    Examples
    --------
    >>> forreal.order("log.csv").student_count
    60
    >>> fixed = forreal.simulate("step", "ordered", students=10)
    >>> forreal.order({"mine": "log.csv", "fixed": fixed}, each=True).profiles[1].slope
    1.0
    """
    if not each:
        log = resolve_log(log, read_options)
        profile = compute_order_profile(log, _get_log_name(log, "log"))
        return OrderResult(profile, log.read_report.paths)
    logs = read_named_logs(log, read_options)
    if not logs:
        raise InputError("No log was given. Name at least one.")
    with parallel.parallel_config(jobs, scheduler):
        return OrdersResult(compute_order_profiles(logs), get_input_paths(logs))


def read_named_logs(
    sources: Source, read_options: Mapping[str, Any] | None = None
) -> dict[str, Log]:
    """Read each source as a separate log, named by its key, its file name or its number."""
    if isinstance(sources, Mapping):
        return {str(name): resolve_log(source, read_options) for name, source in sources.items()}
    if isinstance(sources, str) or not isinstance(sources, Sequence):
        sources = [sources]
    logs = [resolve_log(source, read_options) for source in sources]
    names = [_get_log_name(log, f"log {number}") for number, log in enumerate(logs, 1)]
    if len(set(names)) < len(names):
        names = [
            _get_log_name(log, name, component_count=2)
            for log, name in zip(logs, names, strict=True)
        ]
    return dict(zip(deduplicate_names(names), logs, strict=True))


def get_input_paths(logs: Mapping[str, Log]) -> tuple[Path, ...]:
    return tuple(path for log in logs.values() for path in log.read_report.paths)


def _get_log_name(log: Log, default: str, component_count: int = 1) -> str:
    """Return the last components of the log's path, or `default` unless it has exactly one."""
    paths = log.read_report.paths
    return "/".join(paths[0].parts[-component_count:]) if len(paths) == 1 else default
