"""The first attempts that a sequencer has recorded, in order of arrival."""

from array import array
from collections.abc import Iterable

import numpy as np
import polars as pl

from forreal._utils.arrays import Ints
from forreal.data.log import MISSING, Log
from forreal.data.positions import select_first_attempts
from forreal.ordering.history import Attempts, History
from forreal.ordering.log_history import (
    build_history,
    compute_arrival_ranks,
    detect_shuffled_students,
    extract_attempts,
    find_item_indices,
    reindex_attempts,
)

# Student id, item id, position, log time (NaN if unknown) and answer (MISSING if unknown).
AttemptRow = tuple[str, str, float, float, int]


class AttemptStore:
    """Append-only columns of first attempts. Different students' rows may interleave."""

    def __init__(self) -> None:
        self.student_codes: dict[str, int] = {}  # assigned in order of arrival
        self.item_codes: dict[str, int] = {}
        self.item_skills: dict[str, str] = {}
        self.is_shuffled: dict[str, bool] = {}  # only for the students who were served by id
        self.student, self.item, self.correct = array("i"), array("i"), array("b")
        self.position, self.log_time = array("d"), array("d")
        self._attempted_items: list[set[int]] = []  # item codes, by student code

    def count_attempted_items(self, student_id: str) -> int:
        student = self.student_codes.get(student_id)
        return 0 if student is None else len(self._attempted_items[student])

    def add_rows(self, rows: Iterable[AttemptRow]) -> None:
        """Append the rows, skipping any whose student has already attempted its item."""
        for student_id, item_id, position, log_time, correct in rows:
            student = self.student_codes.setdefault(student_id, len(self.student_codes))
            item = self.item_codes.setdefault(item_id, len(self.item_codes))
            if student == len(self._attempted_items):
                self._attempted_items.append(set())
            if item not in self._attempted_items[student]:
                self._attempted_items[student].add(item)
                self.student.append(student)
                self.item.append(item)
                self.position.append(position)
                self.log_time.append(log_time)
                self.correct.append(correct)

    def add_log(self, log: Log) -> None:
        """Append the first attempts of `log`, which may overlap or continue the stored ones."""
        log = select_first_attempts(log)
        assert log.item is not None
        attempts, row_count = extract_attempts(log), len(log)
        log_time, correct = attempts.log_time, attempts.correct
        frame = pl.DataFrame(
            {
                "student": log.student.to_series(),
                "item": log.item.to_series(),
                "position": attempts.position + self._count_earlier_items(log)[log.student.codes],
                "log_time": np.full(row_count, np.nan) if log_time is None else log_time,
                "correct": np.full(row_count, MISSING) if correct is None else correct,
            }
        )
        arrival_rank = compute_arrival_ranks(log)[log.student.codes]
        self.add_rows(frame[np.argsort(arrival_rank, kind="stable")].iter_rows())
        skill_codes = log.compute_item_skills().codes.tolist()
        for item_id, skill in zip(log.item.names, skill_codes, strict=True):
            if skill != MISSING:
                self.item_skills[item_id] = log.skill.names[skill]

    def to_history(self, items: pl.Series) -> History:
        """Return the history of the attempts at `items`, which lists ids in the base order."""
        log_time, student = np.array(self.log_time), np.array(self.student)
        item_index = find_item_indices(items, pl.Series(list(self.item_codes)))[np.array(self.item)]
        ungrouped = Attempts(
            starts=np.array([0, len(item_index)]),
            item=item_index,
            position=np.array(self.position),
            log_time=None if np.isnan(log_time).all() else log_time,
            correct=np.array(self.correct),
        )
        attempts = reindex_attempts(ungrouped, student, item_index)

        student_ids = self.student_codes
        has_attempts = np.bincount(student[item_index != MISSING], minlength=len(student_ids)) > 0
        explored = np.array([self.is_shuffled.get(name, MISSING) for name in student_ids])
        explored = explored[has_attempts]
        if (explored == MISSING).any():
            explored = np.where(explored == MISSING, detect_shuffled_students(attempts), explored)

        skill_names = sorted(set(self.item_skills.values()))
        skill_codes = {name: code for code, name in enumerate(skill_names)}
        skill = [skill_codes.get(self.item_skills.get(item, ""), MISSING) for item in items]
        return build_history(items, np.array(skill, np.int32), attempts, explored.astype(np.bool_))

    def _count_earlier_items(self, log: Log) -> Ints:
        """Count, for each student of `log`, the stored items that are absent from `log`."""
        assert log.item is not None
        stored_code = np.array([self.item_codes.get(name, MISSING) for name in log.item.names])
        offsets = log.compute_student_offsets()
        counts = np.zeros(log.student.count, np.int64)
        for student, student_id in enumerate(log.student.names):
            if student_id in self.student_codes:
                logged_items = stored_code[log.item.codes[offsets[student] : offsets[student + 1]]]
                stored_items = self._attempted_items[self.student_codes[student_id]]
                counts[student] = len(stored_items.difference(logged_items.tolist()))
        return counts
