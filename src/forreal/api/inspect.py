"""`inspect`: how a log was read."""

from typing import Any, Unpack

import polars as pl

from forreal.api.result import Result
from forreal.api.source import Source, resolve_log
from forreal.data.log import Log
from forreal.io.inspection import Inspection, inspect_log
from forreal.io.options import ReadKeywords
from forreal.reporting.text.reading import (
    build_inspection_dict,
    build_issue_frame,
    describe_inspection,
)


class InspectResult(Result[Inspection]):
    """How a log was read: the result of `forreal.inspect`.

    `save` writes `to_dict()` to a `.json` file, and the cleaned log to a table file.

    Examples
    --------
    >>> result = forreal.inspect({"user": ["ann", None], "outcome": [1, 0]})
    >>> result.format, result.columns, result.rows_read
    ('table', {'student': 'user', 'correct': 'outcome'}, 2)
    >>> result.to_issue_frame().rows()
    [('dropped', 'no student', 1, 2)]
    """

    title = "How the log was read"

    @property
    def log(self) -> Log:
        """The log that was read."""
        return self._analysis.log

    @property
    def format(self) -> str:
        """The name of the recognized format, or `"table"` for a generic table."""
        return self.log.read_report.format

    @property
    def columns(self) -> dict[str, str]:
        """The source column of each role, such as `{"student": "user_id"}`."""
        return dict(self.log.read_report.columns)

    @property
    def rows_read(self) -> int:
        """The number of non-empty source rows, including dropped ones; for a gradebook, cells."""
        return self._analysis.rows_read

    def summarize(self) -> list[str]:
        """Return the sentences that are printed above the tables."""
        return describe_inspection(self._analysis)

    def to_dict(self) -> dict[str, Any]:
        """Return what `inspect --json` prints, as plain Python values."""
        return build_inspection_dict(self._analysis)

    def to_frame(self) -> pl.DataFrame:
        """Return the cleaned log, with standard column names, sorted by student and order."""
        return self.log.to_frame()

    def to_issue_frame(self) -> pl.DataFrame:
        """Return one row per reason for which rows were dropped or partly used, with an example."""
        return build_issue_frame(self._analysis)

    def to_summary_frame(self) -> pl.DataFrame:
        """Return one row with the numbers of attempts, students, items and skills."""
        log = self.log
        return pl.DataFrame(
            {
                "attempts": log.attempt_count,
                "students": log.student.count,
                "items": 0 if log.item is None else log.item.count,
                "skills": log.skill.count,
            }
        )

    def _get_summary_tables(self) -> list[pl.DataFrame]:
        roles = pl.DataFrame(list(self.columns.items()), {"role": str, "column": str}, orient="row")
        return [table for table in (roles, self.to_issue_frame()) if not table.is_empty()]


def inspect(log: Source, **read_options: Unpack[ReadKeywords]) -> InspectResult:
    """Show how a log is read: its format, columns and counts, and the rows that are dropped.

    Parameters
    ----------
    log
        A `Log`, a path, a list of paths, or a pandas, polars or Arrow frame.
    **read_options
        The keywords of `forreal.read`, such as `student="pupil"`.

    Returns
    -------
    InspectResult
        Its `to_frame()` is the cleaned log, and its `to_dict()` has the counts.

    Examples
    --------
    >>> forreal.inspect("log.csv").to_dict()["students"]
    60
    >>> forreal.inspect({"who": ["ann", "bob"]}, student="who").columns
    {'student': 'who'}
    """
    resolved_log = resolve_log(log, read_options)
    return InspectResult(inspect_log(resolved_log), resolved_log.read_report.paths)
