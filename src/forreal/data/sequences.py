"""A log's answers as ragged sequences, one for each skill and student."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from forreal._utils.arrays import Ints
from forreal._utils.jit import jit_cached
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.errors import InputError, format_option


@dataclass(frozen=True, eq=False)
class AnswerSequences:
    """Sequence i is `answers[offsets[i]:offsets[i + 1]]`, and none is empty.

    Skill k has the sequences from `skill_offsets[k]` up to `skill_offsets[k + 1]`. In a batch of
    replicates of one skill, each replicate counts as a skill.
    """

    answers: Ints  # int8: 1 or 0
    offsets: Ints  # int64
    skill_offsets: Ints  # int64

    @classmethod
    def from_single_skill(cls, answers: Ints, offsets: Ints) -> Self:
        skill_offsets = np.array([0, len(offsets) - 1])
        return cls(answers.astype(np.int8, copy=False), offsets, skill_offsets)

    @property
    def skill_count(self) -> int:
        return len(self.skill_offsets) - 1

    @property
    def answer_offsets(self) -> Ints:
        """Skill k has the answers from `answer_offsets[k]` up to `answer_offsets[k + 1]`."""
        return self.offsets[self.skill_offsets]

    def get_arrays(self) -> tuple[Ints, Ints, Ints]:
        """Return the three arrays with the dtype and flags that kernels are compiled for."""
        return (
            np.require(self.answers, np.int8, ["C", "W"]),
            np.require(self.offsets, np.int64, ["C", "W"]),
            np.require(self.skill_offsets, np.int64, ["C", "W"]),
        )

    def select_skills(self, start: int, stop: int) -> "AnswerSequences":
        """Return the skills from `start` up to `stop`, with a view of `answers`."""
        skill_offsets = self.skill_offsets[start : stop + 1]
        offsets = self.offsets[skill_offsets[0] : skill_offsets[-1] + 1]
        answers = self.answers[offsets[0] : offsets[-1]]
        return AnswerSequences(answers, offsets - offsets[0], skill_offsets - skill_offsets[0])

    def select_skill(self, index: int) -> "AnswerSequences":
        return self.select_skills(index, index + 1)

    def compute_batch_bounds(self, count: int, skill_overhead: int) -> list[tuple[int, int]]:
        """Return up to `count` ranges of skills of about equal cost.

        `skill_overhead` is the fixed cost of a skill, in answers.
        """
        cost = self.answer_offsets + skill_overhead * np.arange(self.skill_count + 1)
        return list(pairwise(np.unique(np.searchsorted(cost, np.linspace(0, cost[-1], count + 1)))))


@dataclass(frozen=True, eq=False)
class SkillAnswers:
    """The rows of a log that have an answer and a skill."""

    sequences: AnswerSequences
    skill_names: list[str]  # skills with no answers are omitted
    rows: Ints  # the log's row for each answer


def group_answers_by_skill(log: Log) -> SkillAnswers:
    if log.correct is None:
        raise InputError(
            "Knowledge tracing needs right and wrong answers, and the log has none. "
            f"Name their column with {format_option('correct')}."
        )
    answers, rows, offsets, skill_offsets = _sort_by_skill(
        log.student.codes, log.skill.codes, log.correct, log.skill.count
    )
    if len(answers) == 0:
        raise InputError(
            "No row has both an answer and a skill. "
            f"Check {format_option('correct')} and {format_option('skill')}."
        )
    names = log.skill.names.filter(np.diff(skill_offsets) > 0).to_list()
    return SkillAnswers(AnswerSequences(answers, offsets, np.unique(skill_offsets)), names, rows)


@jit_cached
def _sort_by_skill(
    students: Ints, skills: Ints, correct: Ints, skill_count: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """Sort the rows with a stable counting sort. The three arrays have shape (rows,).

    Returns the answers, their rows, the sequences' offsets and the skills' offsets.
    """
    next_answer = np.zeros(skill_count + 1, np.int64)
    skill_offsets = np.zeros(skill_count + 1, np.int64)
    last_student = np.zeros(skill_count + 1, np.int64)  # the code plus 1, so that 0 means none
    for row in range(len(skills)):
        skill = skills[row]
        if skill != MISSING and correct[row] != MISSING:
            next_answer[skill + 1] += 1
            skill_offsets[skill + 1] += last_student[skill] != students[row] + 1
            last_student[skill] = students[row] + 1
    next_sequence = np.zeros(skill_count + 1, np.int64)
    for skill in range(skill_count):
        next_answer[skill + 1] += next_answer[skill]
        skill_offsets[skill + 1] += skill_offsets[skill]
        next_sequence[skill], last_student[skill] = skill_offsets[skill], 0

    answers = np.empty(next_answer[-1], np.int8)
    rows = np.empty(len(answers), np.int32)
    offsets = np.zeros(skill_offsets[-1] + 1, np.int64)
    offsets[-1] = len(answers)
    for row in range(len(skills)):
        skill = skills[row]
        if skill != MISSING and correct[row] != MISSING:
            index = next_answer[skill]
            if last_student[skill] != students[row] + 1:
                last_student[skill] = students[row] + 1
                offsets[next_sequence[skill]] = index
                next_sequence[skill] += 1
            answers[index], rows[index] = correct[row], row
            next_answer[skill] += 1
    return answers, rows, offsets, skill_offsets
