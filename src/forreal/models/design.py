"""What a simulation copies from a real skill: the students, their items and when they stop."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.hashing import hash_arrays
from forreal.data.ragged import gather_segments
from forreal.data.responses import ResponseData
from forreal.data.sequences import AnswerSequences


class StoppingRule(NamedTuple):
    """The probability of stopping after an answer, by position and streak."""

    hazards: Floats  # (positions, 2K + 1): from K or more wrong answers in a row to K or more right
    is_exempt: Bools  # (students,): the rule does not apply, so the real length is kept


@dataclass(frozen=True, eq=False)
class ResponseDesign:
    """One skill's real answers, with the students in an order that is independent of their ids."""

    skill: str
    responses: ResponseData
    rows: Ints  # the log's row for each answer
    stopping: StoppingRule | None  # None where replicates keep the real lengths

    @property
    def sequences(self) -> AnswerSequences:
        return self.responses.sequences

    @property
    def student_count(self) -> int:
        return len(self.sequences.offsets) - 1

    @property
    def answer_count(self) -> int:
        return len(self.sequences.answers)

    @cached_property
    def content_hash(self) -> int:
        return hash_arrays(self.sequences.answers, self.sequences.offsets)

    def select_students(self, students: Ints) -> "ResponseDesign":
        """Return the design of `students`, which may hold repeats."""
        indices, offsets = gather_segments(self.sequences.offsets, students)
        sequences = AnswerSequences.from_single_skill(self.sequences.answers[indices], offsets)
        items = None if self.responses.items is None else self.responses.items[indices]
        stopping = self.stopping
        if stopping is not None:
            stopping = stopping._replace(is_exempt=stopping.is_exempt[students])
        responses = ResponseData(sequences, items)
        return ResponseDesign(self.skill, responses, self.rows[indices], stopping)


@dataclass(frozen=True, eq=False)
class ResponseBatch(ResponseData):
    """Replicates of one skill. Replicate i is skill i, with a sequence for each real student."""

    sources: Ints = field(kw_only=True)  # the real answer whose item each has; empty with no items
