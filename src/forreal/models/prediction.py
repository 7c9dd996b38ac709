"""One-step-ahead predictions for the rows of a log, and their scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.data.sorting import sort_by_source_row
from forreal.errors import InputError
from forreal.stats import metrics

MASTERY_SCHEMA = pl.Schema(
    {
        "student": pl.String(),
        "skill": pl.String(),
        "answers": pl.Int32(),
        "p_known": pl.Float64(),
        "practice_left": pl.Float64(),
    }
)


class MasteryEstimates(NamedTuple):
    """The first two fields have a value for each row, and the rest for each student and skill."""

    p_known_before: Floats
    p_known_after: Floats
    last_row: Ints
    answer_count: Ints
    p_known: Floats
    practice_left: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    log: Log
    model_name: str
    p_correct: Floats  # (rows,): NaN where there is no prediction
    mastery: MasteryEstimates | None = None  # None for a model with no known state
    unseen_skill_count: int = 0
    unseen_item_count: int = 0  # an item counts once for each skill that has no value for it

    @cached_property
    def is_scored(self) -> Bools:
        """Which rows have both an answer and a prediction."""
        return np.asarray(np.isfinite(self.p_correct) & (get_answers(self.log) != MISSING))

    @cached_property
    def scores(self) -> metrics.PredictionScores:
        return metrics.compute_scores(*self._select_scored())

    @property
    def scored_count(self) -> int:
        return int(np.count_nonzero(self.is_scored))

    @property
    def no_skill_row_count(self) -> int:
        """The number of rows that have no prediction because they have no skill."""
        has_no_skill = self.log.skill.codes == MISSING
        return int(np.count_nonzero(np.isnan(self.p_correct[has_no_skill])))

    def compute_calibration(self) -> pl.DataFrame:
        students = self.log.student.codes[self.is_scored]
        return metrics.compute_calibration(*self._select_scored(), students)

    def to_frame(self) -> pl.DataFrame:
        """Return the log's rows with their predictions, in the order of the source."""
        columns = {"p_correct": self.p_correct}
        for name in ("p_known_before", "p_known_after"):
            has_values = self.mastery is not None
            columns[name] = getattr(self.mastery, name) if has_values else self.p_correct * np.nan
        series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        return sort_by_source_row(self.log.to_frame().hstack(series), self.log.source_row)

    def to_mastery_frame(self) -> pl.DataFrame:
        """Return each student's final mastery of each skill that they attempted."""
        assert self.mastery is not None
        rows, log = self.mastery.last_row, self.log
        columns = (
            log.student.names.gather(log.student.codes[rows]),
            log.skill.names.gather(log.skill.codes[rows]),
            self.mastery.answer_count,
            self.mastery.p_known,
            self.mastery.practice_left,
        )
        return pl.DataFrame(dict(zip(MASTERY_SCHEMA, columns, strict=True)), nan_to_null=True)

    def _select_scored(self) -> tuple[Ints, Floats]:
        return get_answers(self.log)[self.is_scored], self.p_correct[self.is_scored]


def build_no_mastery_error(model_name: str) -> InputError:
    return InputError(
        f"The model {model_name} has no known state, so it gives no mastery. "
        "Use p_correct, or fit a BKT model."
    )


def get_answers(log: Log) -> Ints:
    """Return `log.correct`, or MISSING for every row of a log that has no such column."""
    return np.full(len(log), MISSING, np.int8) if log.correct is None else log.correct
