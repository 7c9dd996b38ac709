"""`by_cohort`: any analysis, once for each cohort, side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from forreal._utils import files, progress
from forreal._utils.formatting import format_list
from forreal._utils.quoting import quote_text
from forreal.api.result import FIGURE_SUFFIXES, PlottedResult, Result
from forreal.api.source import Source
from forreal.data.cohorts import get_cohort_column, iter_cohorts
from forreal.data.log import Log
from forreal.errors import InputError, format_option
from forreal.io.inspection import inspect_log
from forreal.io.options import ReadKeywords
from forreal.io.reading import read
from forreal.io.writers import TABLE_SUFFIXES
from forreal.reporting.text import cohorts as text
from forreal.reporting.text.reading import build_inspection_dict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from forreal.reporting.html.blocks import Page

MAX_DETAILED_COHORTS = 12  # the limit on printed summaries, and on the panels of one figure

_COMBINABLE_SUFFIXES = (*TABLE_SUFFIXES, *FIGURE_SUFFIXES, ".html")
_KEY_COLUMNS = ("skill", "item", "model", "policy")  # a summary is grouped by one of these


@dataclass(frozen=True, eq=False, repr=False)
class _CohortAnalysis:
    column: str
    results: Mapping[str, Result[Any]]
    skip_reasons: Mapping[str, str]
    inspection: Mapping[str, Any]


class CohortResults(PlottedResult[_CohortAnalysis]):
    """The result of `by_cohort`. Index it by a cohort's name to get that cohort's result.

    Examples
    --------
    >>> results = forreal.by_cohort("log.csv", forreal.order, by="skill")
    >>> results["Decimals"] is results.results["Decimals"]
    True
    """

    title = "Cohorts side by side"

    @property
    def column(self) -> str:
        """The name of the column that defines the cohorts."""
        return self._analysis.column

    @property
    def results(self) -> Mapping[str, Result[Any]]:
        """The result of each cohort that could be analyzed, by its name."""
        return self._analysis.results

    @property
    def skipped(self) -> Mapping[str, str]:
        """The reason for each cohort that could not be analyzed, by its name."""
        return self._analysis.skip_reasons

    @property
    def log(self) -> Mapping[str, Any]:
        """How the whole log was read, as `inspect(log).to_dict()` gives it."""
        return self._analysis.inspection

    def __getitem__(self, cohort: str) -> Result[Any]:
        return self.results[cohort]

    def to_frame(self) -> pl.DataFrame:
        """Return the cohorts' tables concatenated, with a first column `cohort`."""
        return _stack_frames({name: result.to_frame() for name, result in self.results.items()})

    def to_summary_frame(self) -> pl.DataFrame:
        """Return the cohorts' printed tables, with the rows of one skill or item adjacent."""
        frames = {name: result.to_summary_frame() for name, result in self.results.items()}
        frame = _stack_frames(frames)
        if frame.width < 2:  # the results print no table, as with an audit
            return pl.DataFrame()
        cohort_column, key_column, *other_columns = frame.columns
        if key_column not in _KEY_COLUMNS:
            return frame
        first_row_index = pl.first().min().over(key_column)
        grouped = frame.with_row_index("#").sort(first_row_index, maintain_order=True)
        return grouped[[key_column, cohort_column, *other_columns]]

    def to_dict(self) -> dict[str, Any]:
        """Return `by`, `cohorts` (each result's own dict, with `cohort`), `skipped` and `log`."""
        return {
            "by": self.column,
            "cohorts": [
                {"cohort": name, **result.to_dict()} for name, result in self.results.items()
            ],
            "skipped": dict(self.skipped),
            "log": self.log,
        }

    def summarize(self) -> list[str]:
        """Return the number of cohorts, their summaries if they are few, and the skipped ones."""
        summaries = {}
        if len(self.results) <= MAX_DETAILED_COHORTS:
            summaries = {name: result.summarize() for name, result in self.results.items()}
        return [
            text.describe_cohort_count(self.column, self._cohort_count),
            *text.describe_cohorts(self.column, summaries, self.skipped),
        ]

    def plot(self) -> "Figure":
        """Return one figure with each cohort's main figure as a panel."""
        from forreal.reporting.plots.cohorts import plot_cohorts

        results = self._get_plotted_results()
        if not 0 < len(results) <= MAX_DETAILED_COHORTS:
            raise InputError(
                f"One figure holds the plots of 1 to {MAX_DETAILED_COHORTS} cohorts, and there "
                f"are {len(results)}. Save the result as .html or as a table."
            )
        return plot_cohorts(
            {self._format_label(name): result.plot() for name, result in results.items()}
        )

    def save(self, path: files.PathLike) -> Path:
        """Write all cohorts to one file, in the format that the extension of `path` names."""
        check_cohort_output(type(self._first_result), path)
        return super().save(path)

    @property
    def _first_result(self) -> Result[Any]:
        return next(iter(self.results.values()))

    @property
    def _cohort_count(self) -> int:
        return len(self.results) + len(self.skipped)

    def _build_page(self) -> "Page":
        from forreal.reporting.html.blocks import Block, FigureBlock, Page, Section, Table

        plotted = self._get_plotted_results()
        plotted_count = MAX_DETAILED_COHORTS if len(plotted) > MAX_DETAILED_COHORTS else None
        overview = text.describe_cohort_count(self.column, self._cohort_count, plotted_count)
        table = Table.from_frame(self.title, self.to_frame())
        sections = [Section("cohorts", "", overview, [table])]
        for index, (name, result) in enumerate(self.results.items()):
            answer, *details = result.summarize() or [""]
            blocks: list[Block] = [*details]
            if name in plotted and index < MAX_DETAILED_COHORTS:
                blocks += map(FigureBlock.from_figure, plotted[name].plot_all())
            sections.append(Section(f"cohort-{index}", self._format_label(name), answer, blocks))
        for index, (name, reason) in enumerate(self.skipped.items()):
            label = self._format_label(name)
            sections.append(Section(f"skipped-{index}", label, reason, skipped=True))
        title = text.format_cohorts_title(self._first_result.title, self.column)
        return Page(title, sections=sections)

    def _get_plotted_results(self) -> dict[str, PlottedResult[Any]]:
        results = self.results.items()
        return {name: result for name, result in results if isinstance(result, PlottedResult)}

    def _format_label(self, cohort: str) -> str:
        return text.format_cohort_label(self.column, cohort)


def by_cohort(
    log: Source, analysis: Callable[[Log], Result[Any]], **read_options: Unpack[ReadKeywords]
) -> CohortResults:
    """Run an analysis once for each cohort, experiment arm or course version.

    Parameters
    ----------
    log
        A path or a frame, or a `Log` that was read with `by=`.
    analysis
        A function of a log, such as `forreal.fit`, or a lambda that passes options to one.
    **read_options
        How to read the log, as for `read`. Among them, `by` names the column of cohorts.

    Returns
    -------
    CohortResults
        The result of each cohort. One whose analysis raises `InputError` is listed in `skipped`.

    Raises
    ------
    InputError
        If the log has no column of cohorts, or every cohort is skipped.

    Examples
    --------
    >>> results = forreal.by_cohort("log.csv", forreal.inspect, by="skill")
    >>> sorted(results.results)
    ['Adding fractions', 'Decimals', 'Percentages', 'Ratios']
    """
    full_log = read(log, **read_options)
    cohort_count = None if full_log.cohort is None else full_log.cohort.count
    results, skip_reasons = {}, {}
    with progress.track_task("Analyzing cohorts", cohort_count) as advance:
        for name, cohort_log in iter_cohorts(full_log):
            try:
                results[name] = analysis(cohort_log)
            except InputError as error:
                skip_reasons[name] = str(error)
            advance(1)
    if not results:
        name, reason = next(iter(skip_reasons.items()))
        raise InputError(f"No cohort can be analysed. For {quote_text(name)}: {reason}")
    inspection = build_inspection_dict(inspect_log(full_log))
    cohorts = _CohortAnalysis(get_cohort_column(full_log), results, skip_reasons, inspection)
    return CohortResults(cohorts, full_log.read_report.paths)


def check_cohort_output(result_type: type[Result[Any]], path: files.PathLike) -> None:
    """Raise `InputError` if `path` names a format that holds only one `result_type`."""
    file_name = str(path).lower()
    allowed = [suffix for suffix in result_type.suffixes if suffix in _COMBINABLE_SUFFIXES]
    if file_name.endswith(tuple(allowed)):
        return
    from forreal.api.model import Predictor  # imported late, because it loads the models

    if not issubclass(result_type, Predictor):  # whose .json is a model file
        allowed.append(".json")
    if not file_name.endswith(tuple(allowed)):
        suffixes = format_list(allowed, max_count=len(allowed), conjunction="or")
        raise InputError(
            f"Cannot write {path}: the results of several cohorts can be saved only as "
            f"{suffixes}. To save one cohort's result, select it with {format_option('where')}."
        )


def _stack_frames(frames: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    labeled = [
        frame.select(pl.lit(name).alias("cohort"), pl.all()) for name, frame in frames.items()
    ]
    return pl.concat(labeled, how="diagonal_relaxed")
