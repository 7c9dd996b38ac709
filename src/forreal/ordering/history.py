"""The input of a policy: the first attempts logged so far, and the base order.

Custom policies read these classes, so their documented attribute names are public.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.dynamic_array import DynamicArray
from forreal.data.log import MISSING


@dataclass(frozen=True, eq=False)
class Attempts:
    """First attempts as flat arrays, grouped by student.

    Attributes
    ----------
    starts : int64 array [students + 1]
        Row offsets: student `s` has the rows `starts[s]:starts[s + 1]`.
    item : int32 array [attempts]
        Item indices.
    position : float array [attempts]
        The rank in the student's sequence, from 1. Ties have their mid-rank.
    log_time : float array [attempts] or None
        Log solving times, NaN where unknown.
    correct : int8 array [attempts] or None
        1, 0, or -1 where unknown.
    """

    starts: Ints
    item: Ints
    position: Floats
    log_time: Floats | None = None
    correct: Ints | None = None

    @property
    def student_count(self) -> int:
        return len(self.starts) - 1

    def compute_outcomes(self) -> Floats:
        """Return the log times or, without times, 1 for wrong and 0 for right. NaN if unknown."""
        if self.log_time is not None:
            return self.log_time
        if self.correct is not None:
            return np.where(self.correct == MISSING, np.nan, 1.0 - self.correct)
        return np.full(len(self.item), np.nan)


class History:
    """The first attempts of the students so far, in order of arrival.

    Attributes
    ----------
    items : int
        The number of items. Their indices run from 0 to `items - 1`.
    students : int
        The number of students so far.
    base : int32 array [items]
        The item indices in the course's base order.
    names : polars.Series [items]
        The item ids.
    item_skill : int array [items] or None
        Each item's skill code, or None if there is only one skill.
    """

    def __init__(
        self, base: Ints, item_skill: Ints | None = None, names: pl.Series | None = None
    ) -> None:
        self.base = base.astype(np.int32)
        self.item_skill = item_skill
        self.names = pl.Series(np.arange(len(base))).cast(pl.String) if names is None else names
        self.items = len(base)
        self.students = 0
        self._offsets = DynamicArray()
        self._offsets.extend(np.zeros(1, np.int64))
        self._explored = DynamicArray()
        self._columns = {
            name: DynamicArray() for name in ("item", "position", "log_time", "correct")
        }
        self._running_means: dict[bool, _RunningItemMeans] = {}  # by `explored_only`

    def add(self, attempts: Attempts, explored: Bools) -> None:
        """Append students. `explored` [students] marks those whom the policy shuffled."""
        self.students += attempts.student_count
        self._offsets.extend(attempts.starts[1:] + self._offsets.values[-1])
        self._explored.extend(explored)
        for name, column in self._columns.items():
            if (values := getattr(attempts, name)) is not None:
                column.extend(values)

    @property
    def explored_students(self) -> int:
        """The number of students whom the policy gave a random order."""
        return int(np.count_nonzero(self._explored.values))

    def attempts(self, students: int | None = None) -> Attempts:
        """Return the attempts of the first `students`, or of all. Do not modify the arrays."""
        return self._slice_students(0, self._clip_student_count(students))

    def mean_hardness(self, students: int | None = None, *, explored_only: bool = False) -> Floats:
        """Return each item's mean log time or, without times, its error rate; NaN without data.

        Parameters
        ----------
        students
            Use only this many students, from the first. By default, all.
        explored_only
            Use only the students whom the policy gave a random order.
        """
        stop = self._clip_student_count(students)
        means = self._running_means.get(explored_only)
        if means is None or means.student_count > stop:
            means = self._running_means[explored_only] = _RunningItemMeans(self.items)
        if (start := means.student_count) < stop:
            student_mask = self._explored.values[start:stop] if explored_only else None
            means.update(self._slice_students(start, stop), student_mask)
        return means.compute_means()

    def _clip_student_count(self, student_count: int | None) -> int:
        return self.students if student_count is None else min(student_count, self.students)

    def _slice_students(self, start: int, stop: int) -> Attempts:
        offsets = self._offsets.values[start : stop + 1]
        rows = slice(offsets[0], offsets[-1])
        columns: dict[str, NDArray[Any]] = {"item": np.empty(0, np.int32), "position": np.empty(0)}
        for name, column in self._columns.items():
            if column.size:
                columns[name] = column.values[rows]
        return Attempts(offsets - offsets[0], **columns)


class _RunningItemMeans:
    """Running sums per item, so that repeated queries read each attempt only once."""

    def __init__(self, item_count: int) -> None:
        self.student_count = 0
        self._sums, self._counts = np.zeros(item_count), np.zeros(item_count)

    def update(self, attempts: Attempts, student_mask: Bools | None) -> None:
        outcomes = attempts.compute_outcomes()
        row_mask = ~np.isnan(outcomes)
        if student_mask is not None:
            row_mask &= np.repeat(student_mask, np.diff(attempts.starts))
        item = attempts.item[row_mask]
        self._sums += np.bincount(item, outcomes[row_mask], len(self._sums))
        self._counts += np.bincount(item, minlength=len(self._counts))
        self.student_count += attempts.student_count

    def compute_means(self) -> Floats:
        return self._sums / np.where(self._counts > 0, self._counts, np.nan)
