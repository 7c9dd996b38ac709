"""`Log`: student attempts as columnar arrays, sorted by student and order."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.files import PathLike
from forreal.data.ids import MISSING, Ids, to_nullable_series
from forreal.data.read_report import ReadReport
from forreal.data.tied_rows import find_tied_rows, match_skill_rows

__all__ = ["DEFAULT_SKILL", "MISSING", "Ids", "Log", "ReadReport"]

DEFAULT_SKILL = "all"


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """An immutable log of student attempts, with one row per attempt and skill.

    Create one with `forreal.read`. Every analysis accepts it, so a file that is analyzed several
    times need be parsed only once. Rows are sorted by student, then by order; ties keep the order
    of the source. Each column has `len(log)` values, or is None if the source lacks it.

    Attributes
    ----------
    student, skill : Ids
        Dictionary-encoded ids: row i holds `names[codes[i]]`, and the code -1 means missing.
        If the source has no skill column, every row has the skill `"all"`.
    item, group, cohort : Ids or None
        The problem, its template or type, and the value of the `by` column.
    correct : ndarray of int8, or None
        1 for right, 0 for wrong and -1 for missing.
    log_time : ndarray of float, or None
        The natural logarithm of the time in seconds; NaN where it is missing or not positive.
    order : ndarray of float, or None
        The sort key, comparable between students. None means row order, with no ties.
    repeats_attempt : ndarray of bool, or None
        True where a row is the same attempt as the previous row, under an additional skill.
    source_row : ndarray of int, or None
        The zero-based index of each row in the source.
    correct_means_solved : bool
        Whether a wrong attempt was abandoned, so that its time is not a solving time.
    read_report : ReadReport
        How the source was read. `forreal.inspect` displays it.

    Examples
    --------
    >>> log = forreal.read({"student": ["ann", "ann"], "skill": ["a~~b", "a"], "correct": [1, 0]})
    >>> len(log), log.attempt_count, log.skill.names.to_list()
    (3, 2, ['a', 'b'])
    >>> log
    Log of 2 attempts by 1 student, on 2 skills.
    Read 2 rows as table (in row order).
    """

    student: Ids
    skill: Ids
    item: Ids | None = None
    group: Ids | None = None
    cohort: Ids | None = None
    correct: Ints | None = None
    log_time: Floats | None = None
    order: Floats | None = None
    repeats_attempt: Bools | None = None
    source_row: Ints | None = None
    correct_means_solved: bool = False
    read_report: ReadReport = field(default_factory=ReadReport)

    def __len__(self) -> int:
        return len(self.student.codes)

    def __repr__(self) -> str:
        from forreal.reporting.text.reading import describe_log  # lazy: a higher layer

        return describe_log(self)

    @property
    def attempt_count(self) -> int:
        """The number of attempts. One with several skills counts once."""
        if self.repeats_attempt is None:
            return len(self)
        return len(self) - int(np.count_nonzero(self.repeats_attempt))

    @property
    def has_answers(self) -> bool:
        """Whether any row is marked right or wrong."""
        return self.correct is not None and bool((self.correct != MISSING).any())

    @property
    def has_times(self) -> bool:
        """Whether any row has a solving time."""
        log_time = self.get_solving_times()
        return log_time is not None and not np.isnan(log_time).all()

    def get_solving_times(self) -> Floats | None:
        """Return `log_time`, with NaN for abandoned attempts."""
        if self.log_time is None or self.correct is None or not self.correct_means_solved:
            return self.log_time
        return np.where(self.correct == 0, np.nan, self.log_time)

    def compute_item_skills(self) -> Ids:
        """Return one skill per item: of several, the last by name. Every row must have an item."""
        assert self.item is not None
        skill_codes = np.full(self.item.count, MISSING, np.int32)
        np.maximum.at(skill_codes, self.item.codes, self.skill.codes)
        return Ids(skill_codes, self.skill.names)

    def compute_student_offsets(self) -> Ints:
        """Return `offsets`, such that student s has the rows `offsets[s]:offsets[s + 1]`."""
        boundaries = np.arange(self.student.count + 1, dtype=np.int32)
        return np.searchsorted(self.student.codes, boundaries)

    def take(self, rows: Ints | Bools) -> Self:
        """Return the log of `rows`, a boolean mask or ascending indices."""
        columns: dict[str, Any] = {
            column.name: values[rows]
            for column in fields(self)
            if isinstance(values := getattr(self, column.name), Ids | np.ndarray)
        }
        if self.repeats_attempt is not None:
            # If an attempt loses its first row, its next row becomes the first.
            attempt_numbers = np.cumsum(~self.repeats_attempt)[rows]
            columns["repeats_attempt"] &= np.diff(attempt_numbers, prepend=0) == 0
        return replace(self, **columns)

    def select_attempts(self) -> Self:
        """Return a log with one row per attempt. An attempt keeps the first of its skills."""
        return self if self.repeats_attempt is None else self.take(~self.repeats_attempt)

    def to_frame(self) -> pl.DataFrame:
        """Convert the log to a table with forreal's standard column names.

        Returns
        -------
        polars.DataFrame
            One row per row of the log. Reading it back gives the same log.

        Examples
        --------
        >>> forreal.read({"user": ["ann"], "outcome": ["yes"]}).to_frame().to_dicts()
        [{'student': 'ann', 'skill': 'all', 'correct': 1, 'order': 1}]
        """
        is_repeat = self.repeats_attempt
        is_first_row = np.ones(len(self), np.bool_) if is_repeat is None else ~is_repeat
        attempt_numbers = np.cumsum(is_first_row, dtype=np.int64)
        columns: dict[str, Any] = {
            "student": self.student,
            "item": self.item,
            "skill": self.skill,
            "correct": None if self.correct is None else to_nullable_series(self.correct),
            **self._build_time_column(),
            "order": self._build_order_column(attempt_numbers),
            "attempt": attempt_numbers if self._needs_attempt_ids() else None,
            "group": self.group,
            "cohort": self.cohort,
        }
        return pl.DataFrame(
            {
                name: values.to_series() if isinstance(values, Ids) else values
                for name, values in columns.items()
                if values is not None
            }
        )

    def save(self, path: PathLike) -> Path:
        """Write `to_frame()` atomically. The files that the log was read from are never replaced.

        Parameters
        ----------
        path
            The output file. Its extension selects the format: `.csv`, `.tsv` or `.jsonl`, each
            optionally followed by `.gz`, or `.parquet` or `.xlsx`.

        Returns
        -------
        pathlib.Path
            The path written.

        Examples
        --------
        >>> forreal.read("log.csv").save("clean.parquet").name
        'clean.parquet'
        """
        from forreal.io.writers import save_table  # lazy: a higher layer

        return save_table(self.to_frame(), path, self.read_report.paths)

    def _needs_attempt_ids(self) -> bool:
        """Return whether reading the rows back without ids would give other attempts."""
        if self.repeats_attempt is not None:
            return True
        if self.order is None or self.item is None:
            return False
        student, outcomes = self.student.codes, [self.correct, self.get_solving_times()]
        is_tied = find_tied_rows(student, self.order)
        matches = match_skill_rows(student, self.order, self.item, self.skill, outcomes, is_tied)
        return matches is not None

    def _build_time_column(self) -> dict[str, pl.Series]:
        if (log_time := self.get_solving_times()) is None:
            return {}
        if self.read_report.time_unit is None:
            return {"log_time": pl.Series(log_time, nan_to_null=True)}
        return {"seconds": pl.Series(_remove_rounding_error(np.exp(log_time)), nan_to_null=True)}

    def _build_order_column(self, attempt_numbers: Ints) -> pl.Series:
        if self.order is None:
            preceding_counts = attempt_numbers[self.compute_student_offsets()[:-1]] - 1
            return pl.Series(attempt_numbers - preceding_counts[self.student.codes])
        column = pl.Series(self.order)
        if self.read_report.order_is_time:
            return (column * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        integers = column.cast(pl.Int64, strict=False)
        return integers if np.array_equal(integers.to_numpy(), self.order) else column


def _remove_rounding_error(seconds: Floats) -> Floats:
    """Undo the floating-point error of `exp(log(x))`, so that 25 seconds are written as 25."""
    rounded = np.round(seconds, 6)
    return np.where(np.abs(rounded - seconds) <= 1e-14 * seconds, rounded, seconds)
