"""Compare two logs: align their skills and items, and run a permutation test per skill."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from forreal._utils import parallel
from forreal._utils.arrays import Floats, Ints
from forreal._utils.formatting import format_list
from forreal.data.log import MISSING, Ids, Log
from forreal.data.measure import CORRECT, TIME
from forreal.data.ragged_sequences import RaggedSequences, concatenate_sequences
from forreal.errors import InputError, format_option
from forreal.model_checking.monte_carlo.runner import run_tests, validate_test_settings
from forreal.model_checking.realism.classifier import MIN_STUDENTS
from forreal.model_checking.results import ModelCheck, Reference, Skip, SkipReason, TestMetadata
from forreal.model_checking.two_sample.permutation import PermutationTest

MODEL_NAME = "other log"  # the value of `TestMetadata.model`, since no model is involved
MIN_STUDENTS_PER_LOG = MIN_STUDENTS // 2
MIN_ITEM_OVERLAP = 0.5  # below this the logs name their items differently, and items are ignored


class _SharedCodes(NamedTuple):
    """An id column of each log, encoded with one dictionary."""

    first: Ints | None
    second: Ints | None
    names: pl.Series


@dataclass(frozen=True, eq=False)
class _SkillSamples:
    skill: str
    first: RaggedSequences
    second: RaggedSequences | None


def compare_logs(
    log: Log, other_log: Log, measure: str, permutation_count: int | None = None, seed: int = 0
) -> ModelCheck:
    """Test each skill of `log` against the skill of the same name in `other_log`."""
    validate_test_settings(seed, permutation_count)
    students = _encode_jointly(log.student, other_log.student)
    items = _encode_jointly(log.item, other_log.item)
    first = _split_by_skill(log, measure, students.first, items.first, "The log")
    second = _split_by_skill(
        other_log, measure, students.second, items.second, f"The log of {format_option('against')}"
    )
    if len(first) == len(second) == 1:  # a single skill is matched whatever its name
        second = dict(zip(first, second.values(), strict=True))
    if not first.keys() & second.keys():
        raise InputError(
            f"The logs share no skill: one has {format_list(first, max_count=3)} and the other "
            f"{format_list(second, max_count=3)}. Give the same skills the same names."
        )
    samples = [_SkillSamples(skill, first[skill], second.get(skill)) for skill in first]
    tests = parallel.parallel_map(partial(_build_test, measure, items.names, seed), samples)
    return run_tests(tests, seed, permutation_count, measure, Reference.OTHER_LOG)


def _build_test(
    measure: str, item_names: pl.Series, seed: int, samples: _SkillSamples
) -> PermutationTest | TestMetadata:
    first, second = samples.first, samples.second
    metadata = TestMetadata(samples.skill, MODEL_NAME, len(first), len(first.values))
    if second is None:
        return replace(metadata, skip=Skip(SkipReason.MISSING_FROM_OTHER_LOG))
    if (student_count := min(len(first), len(second))) < MIN_STUDENTS_PER_LOG:
        skip = Skip(SkipReason.TOO_FEW_STUDENTS, student_count, MIN_STUDENTS_PER_LOG)
        return replace(metadata, skip=skip)
    pooled = concatenate_sequences(first, second)
    if _compute_item_overlap(first.items, second.items) < MIN_ITEM_OVERLAP:
        pooled = replace(pooled, items=None)
    return PermutationTest.from_samples(metadata, pooled, len(first), measure, item_names, seed)


def _compute_item_overlap(first: Ints | None, second: Ints | None) -> float:
    """Return the smaller of the two logs' fractions of attempts on items that both have."""
    if first is None or second is None:
        return 0.0
    return min(
        float(np.mean(np.isin(items, other_items) & (items != MISSING)))
        for items, other_items in ((first, second), (second, first))
    )


def _encode_jointly(first: Ids | None, second: Ids | None) -> _SharedCodes:
    if first is None or second is None:
        return _SharedCodes(None, None, pl.Series([], dtype=pl.String))
    union = Ids.from_series(pl.concat([first.names, second.names]))
    # The appended entry maps MISSING, which is -1, to itself.
    first_map, second_map = (
        np.append(codes, MISSING) for codes in np.split(union.codes, [first.count])
    )
    return _SharedCodes(first_map[first.codes], second_map[second.codes], union.names)


def _split_by_skill(
    log: Log, measure: str, students: Ints | None, items: Ints | None, log_label: str
) -> dict[str, RaggedSequences]:
    values = _get_outcomes(log, measure)
    rows = np.flatnonzero(np.isfinite(values) & (log.skill.codes != MISSING))
    if len(rows) == 0:
        outcome = "solving times" if measure == TIME else "right and wrong answers"
        raise InputError(
            f"{log_label} has no {outcome} to compare. "
            f"Check its columns, or set {format_option('measure')}."
        )
    rows = rows[np.argsort(log.skill.codes[rows], kind="stable")]
    skill_names, sequences_by_skill = log.skill.names.to_list(), {}
    for skill_rows in np.split(rows, np.flatnonzero(np.diff(log.skill.codes[rows])) + 1):
        first_indices = np.flatnonzero(np.diff(log.student.codes[skill_rows], prepend=MISSING))
        sequences_by_skill[skill_names[log.skill.codes[skill_rows[0]]]] = RaggedSequences(
            values[skill_rows],
            np.append(first_indices, len(skill_rows)),
            None if items is None else items[skill_rows].astype(np.int32),
            None if students is None else students[skill_rows[first_indices]],
        )
    return sequences_by_skill


def _get_outcomes(log: Log, measure: str) -> Floats:
    """Return each row's answer or log time, with NaN where it is missing."""
    if measure == CORRECT and log.correct is not None:
        return np.where(log.correct == MISSING, math.nan, log.correct)
    if measure == TIME and (log_times := log.get_solving_times()) is not None:
        return log_times
    return np.full(len(log), math.nan)
