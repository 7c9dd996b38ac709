"""The assignment of a log's rows to the folds of a cross-validation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.formatting import format_count
from forreal._utils.seeds import create_rng
from forreal.data.log import Log
from forreal.data.ragged_sequences import RaggedSequences
from forreal.errors import InputError, format_option

Split = Literal["student", "time"]

TRAINING_ONLY = -1


@dataclass(frozen=True, eq=False)
class Folds:
    split: Split
    count: int
    test_fold: Ints  # the fold that predicts each row, or TRAINING_ONLY

    def get_training_mask(self, fold: int) -> Bools:
        compare = np.less if self.split == "time" else np.not_equal
        return np.asarray(compare(self.test_fold, fold))

    def get_history_mask(self, fold: int) -> Bools:
        """Select the rows that `fold` predicts, and all earlier rows of their students."""
        compare = np.less_equal if self.split == "time" else np.equal
        return np.asarray(compare(self.test_fold, fold))


def assign_folds(log: Log, split: Split, fold_count: int, seed: int) -> Folds:
    """Every row of `log` must have an answer. A small log may get fewer than `fold_count`."""
    if split not in ("student", "time"):
        raise InputError(f"{format_option('split')} must be student or time, not {split!r}.")
    min_count = 2 if split == "student" else 1
    if not isinstance(fold_count, int | np.integer) or fold_count < min_count:
        raise InputError(
            f"{format_option('folds')} must be an integer, {min_count} or more, not {fold_count!r}."
        )
    rng = create_rng(seed)
    if split == "student":
        test_fold = _split_by_student(log, fold_count, rng)
    else:
        test_fold = _split_by_time(log, fold_count)
    return Folds(split, int(test_fold.max()) + 1, test_fold)


def _split_by_student(log: Log, count: int, rng: np.random.Generator) -> Ints:
    student_count = log.student.count
    if student_count < 2:
        raise InputError(
            "Cross-validation by student needs two students or more, and the log has "
            f"{format_count(student_count, 'student')} with answers. "
            f"Use {format_option('split', 'time')}."
        )
    assert log.correct is not None
    # Students are ordered by a hash of their answers, so their ids do not affect the folds.
    answers, offsets = log.correct.astype(np.float64), log.compute_student_offsets()
    order = np.argsort(RaggedSequences(answers, offsets, log.skill.codes).compute_hashes())
    folds = np.empty(student_count, np.int32)
    folds[order] = rng.permutation(student_count) % min(count, student_count)
    return folds[log.student.codes]


def _split_by_time(log: Log, count: int) -> Ints:
    """Use the earlier half only for training, and cut the later half into `count` periods."""
    times = _compute_times(log)
    quantiles = np.linspace(0.5, 1, min(count, len(log)), endpoint=False)
    cuts = np.unique(np.quantile(times, quantiles, method="inverted_cdf"))
    cuts = cuts[cuts < times.max()]
    if not len(cuts):
        raise InputError(
            "Cross-validation by time needs later answers to predict, and most rows have the "
            f"last value of order. Use {format_option('split', 'student')}, or name a finer "
            f"column with {format_option('order')}."
        )
    return np.searchsorted(cuts, times).astype(np.int32) + TRAINING_ONLY


def _compute_times(log: Log) -> Floats:
    """Return the log's order or, if it has none, the fraction of the student's attempts made."""
    if log.order is not None:
        return log.order
    repeats, offsets = log.repeats_attempt, log.compute_student_offsets()
    attempts = np.arange(len(log)) if repeats is None else np.cumsum(~repeats)
    first, last = attempts[offsets[:-1]], attempts[offsets[1:] - 1]
    earlier_count = attempts - first[log.student.codes]
    return np.divide(earlier_count + 0.5, (last - first + 1)[log.student.codes])
