"""From a log to the mixed model's outcome, and the identifiability of its design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.log import MISSING, Ids, Log
from forreal.data.measure import TIME, has_constant_times, resolve_measure
from forreal.data.order_source import detect_order_source
from forreal.data.positions import select_first_attempts
from forreal.errors import InputError
from forreal.item_difficulty.identifiability import (
    Identifiability,
    assess_attempts,
    assess_positions,
    encode_attempts,
)
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.fit import FitSettings, MixedModelFit, fit_mixed_model
from forreal.item_difficulty.mixed_model.outcomes import (
    BinaryOutcome,
    Outcome,
    TimeOutcome,
    compute_outlier_threshold,
)
from forreal.item_difficulty.ties import resolve_ties

MIN_TIMES_PER_ITEM = 3  # with fewer solving times, the fit cannot detect an item's outliers


@dataclass(frozen=True, eq=False)
class DifficultyData:
    """A log's first attempts, and the outcome that they measure."""

    measure: str
    first_attempts: Log
    is_measured: Bools  # for each first attempt: whether it is a row of `outcome`
    outcome: Outcome
    identifiability: Identifiability
    repeat_count: int  # attempts that are not a student's first at the item
    outlier_count: int  # times on rare items that were excluded before the fit

    @property
    def items(self) -> Ids:
        assert self.first_attempts.item is not None
        return self.first_attempts.item

    @property
    def has_fixed_order(self) -> bool:
        """Whether the order, for any `Reason`, has no variation that identifies the curve."""
        return self.identifiability.overall.identified == "no"

    @cached_property
    def fit(self) -> MixedModelFit:
        """The mixed model. Without variation in position, the items absorb any learning.

        Where only omissions vary the positions, its curve describes the log but is not learning.
        """
        settings = FitSettings(fit_curve=self.identifiability.is_curve_estimable)
        return fit_mixed_model(self.outcome, settings)

    def get_log_rows(self) -> Ints:
        """Return the index in `first_attempts` of each row of the outcome."""
        return np.flatnonzero(self.is_measured)[self.outcome.design.source_row]


def prepare_difficulty_data(
    log: Log, measure: str | None = None, *, is_randomized: bool = False
) -> DifficultyData:
    """Prepare `log` for `measure`: `time` or `correct`. The default is time, if the log has any.

    `is_randomized` says that only a policy varies the order, which saves testing for omissions.
    """
    first_attempts, ties = resolve_ties(select_first_attempts(log))
    measure = resolve_measure(first_attempts, measure)
    is_censored = _find_unsolved_attempts(first_attempts)
    if measure == TIME:
        value, outlier_count = _extract_log_times(first_attempts, is_censored)
    else:
        value, outlier_count = _extract_errors(first_attempts), 0
    is_measured = ~np.isnan(value)
    rows = slice(None) if is_measured.all() else is_measured  # a slice avoids copies

    encoded = encode_attempts(first_attempts, rows)
    if is_randomized:
        identifiability = assess_positions(encoded)
    else:
        identifiability = assess_attempts(encoded, detect_order_source(log), ties)
    design = MixedModelDesign.from_rows(
        encoded.student,
        encoded.item,
        encoded.position,
        encoded.opportunity,
        value[rows],
    )
    value = value[rows][design.source_row]
    outcome: Outcome
    if measure == TIME:
        outcome = TimeOutcome(design, value, is_censored[rows][design.source_row])
    else:
        outcome = BinaryOutcome.from_errors(design, value)
    return DifficultyData(
        measure=measure,
        first_attempts=first_attempts,
        is_measured=is_measured,
        outcome=outcome,
        identifiability=identifiability,
        repeat_count=_count_attempts_with_items(log) - len(first_attempts),
        outlier_count=outlier_count,
    )


def _count_attempts_with_items(log: Log) -> int:
    assert log.item is not None
    is_counted = log.item.codes != MISSING
    if log.repeats_attempt is not None:
        is_counted &= ~log.repeats_attempt
    return int(np.count_nonzero(is_counted))


def _find_unsolved_attempts(first_attempts: Log) -> Bools:
    if first_attempts.correct_means_solved and first_attempts.correct is not None:
        return np.asarray(first_attempts.correct == 0)
    return np.zeros(len(first_attempts), np.bool_)


def _extract_log_times(first_attempts: Log, is_censored: Bools) -> tuple[Floats, int]:
    """Return the log times and the number of outliers among those of rare items.

    A time is NaN if it is missing, is such an outlier, or belongs to an item that nobody solved.
    """
    assert first_attempts.log_time is not None and first_attempts.item is not None
    if has_constant_times(first_attempts):
        raise InputError("Every solving time is the same, so the times cannot measure difficulty.")
    log_time, item = first_attempts.log_time, first_attempts.item.codes
    is_solved = ~is_censored & ~np.isnan(log_time)
    solved_counts = np.bincount(item, is_solved)
    if solved_counts.min() >= MIN_TIMES_PER_ITEM:
        return log_time, 0
    is_rare = (solved_counts < MIN_TIMES_PER_ITEM)[item]
    is_outlier = is_rare & (log_time > compute_outlier_threshold(log_time[is_solved]))
    has_solving_time = np.bincount(item, is_solved & ~is_outlier) > 0
    is_usable = has_solving_time[item] & ~is_outlier
    return np.where(is_usable, log_time, np.nan), int(is_outlier.sum())


def _extract_errors(first_attempts: Log) -> Floats:
    """Return 1 for a wrong answer, 0 for a right one and NaN for a missing one."""
    correct = first_attempts.correct
    assert correct is not None
    for answer, opposite in ((0, "right"), (1, "wrong")):
        if not (correct == answer).any():
            raise InputError(
                f"Every first answer is {opposite}, so no item is harder than another."
            )
    return np.where(correct == MISSING, np.nan, 1.0 - correct)
