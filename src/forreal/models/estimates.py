"""The result of a fit, in the one form that all model families share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats
from forreal.data.log import Log
from forreal.data.responses import ItemColumn
from forreal.data.sequences import AnswerSequences, group_answers_by_skill
from forreal.stats.metrics import compute_log_losses

if TYPE_CHECKING:
    from forreal.models.base import BaseFittedModel

MIN_STUDENTS = 20
MIN_COUNT_PER_CATEGORY = 10  # right answers, wrong answers, and students with three answers or more


class ParameterInfo(NamedTuple):
    label: str  # for an axis
    is_probability: bool = False  # otherwise it is in logits
    is_sort_key: bool = False  # a plot lists the skills with high values first


class SelectionResult(NamedTuple):
    """The outcome of a forward selection. Each feature has the change in AIC from adding it."""

    added: Mapping[str, float]  # in the order of selection
    rejected: Mapping[str, float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelFit(ABC):
    """The estimates as fitted. `predictive_model` has the values that predictions use."""

    model_name: str
    skills: pl.DataFrame  # from `build_skill_table`
    parameters: Mapping[str, ParameterInfo] = field(default_factory=dict)
    effects: pl.DataFrame = field(default_factory=pl.DataFrame)  # values of items or positions
    item_column: ItemColumn = "item"
    selections: Mapping[str, SelectionResult] = field(default_factory=dict)  # by skill
    unshrunk_student_count: int = 0  # with fewer, a skill's predictive values are shrunk

    @property
    @abstractmethod
    def predictive_model(self) -> "BaseFittedModel": ...

    @property
    def parameter_names(self) -> list[str]:
        """The parameters that at least one skill has."""
        return [name for name in self.parameters if self.skills[name].count()]

    @property
    def log_likelihood(self) -> float | None:
        return self._sum_column("log_likelihood")

    @property
    def aic(self) -> float | None:
        return self._sum_column("aic")

    @property
    def bic(self) -> float | None:
        return self._sum_column("bic")

    def get_effects_by_skill(self) -> Mapping[str, dict[str, Any]]:
        """Return `effects` as further keys of each skill's JSON object."""
        return {}

    def merge(self, others: Sequence[Self]) -> Self:
        """Join this fit with those of logs that have none of its skills."""
        raise NotImplementedError

    def _sum_column(self, name: str) -> float | None:
        return None if self.skills[name].has_nulls() else math.fsum(self.skills[name])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DirectFit(ModelFit):
    """A fit whose estimates are used for prediction as they are."""

    model: "BaseFittedModel"

    @property
    def predictive_model(self) -> "BaseFittedModel":
        return self.model


def summarize_fitted_model(model: "BaseFittedModel", log: Log) -> ModelFit:
    """Return the fit of a model that reports no parameters: only each skill's log-likelihood."""
    answers = group_answers_by_skill(log)
    sequences = answers.sequences
    losses = compute_log_losses(sequences.answers, model.predict_proba(log)[answers.rows])
    skills = build_skill_table(
        pl.Series(answers.skill_names, dtype=pl.String),
        pl.Series([model.name] * sequences.skill_count),
        sequences,
        estimates={},
        log_likelihood=-np.add.reduceat(losses, sequences.answer_offsets[:-1]),
        parameter_count=np.full(sequences.skill_count, np.nan),
        converged=None,
        flags=[()] * sequences.skill_count,
    )
    return DirectFit(model_name=model.name, skills=skills, model=model)


def build_skill_table(
    skill_names: pl.Series,
    model_names: pl.Series,
    sequences: AnswerSequences,
    *,
    estimates: Mapping[str, Floats],
    log_likelihood: Floats,
    parameter_count: Floats,
    converged: Bools | None,
    flags: Sequence[tuple[str, ...]],
) -> pl.DataFrame:
    """Return a table with one row for each skill. NaN becomes null.

    Each array of `estimates` has shape (3, skills): the estimate and the ends of its 95% interval.
    """
    answer_counts, deviance = np.diff(sequences.answer_offsets), -2 * log_likelihood
    columns: dict[str, Any] = {
        "skill": skill_names,
        "model": model_names,
        "students": np.diff(sequences.skill_offsets),
        "answers": answer_counts,
    }
    for name, (estimate, low, high) in estimates.items():
        columns |= {name: estimate, f"{name}_low": low, f"{name}_high": high}
    columns |= {
        "log_likelihood": log_likelihood,
        "parameter_count": parameter_count,
        "aic": deviance + 2 * parameter_count,
        "bic": deviance + np.log(answer_counts) * parameter_count,
        "converged": pl.Series(
            [None] * len(flags) if converged is None else converged, dtype=pl.Boolean
        ),
        "flags": _build_list_column(flags),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def find_thin_skills(sequences: AnswerSequences) -> Bools:
    """Return which skills have too little data to estimate a few parameters."""
    first_answers, first_sequences = sequences.answer_offsets[:-1], sequences.skill_offsets[:-1]
    right_counts = np.add.reduceat(sequences.answers, first_answers, dtype=np.int32)
    wrong_counts = np.diff(sequences.answer_offsets) - right_counts
    # Two answers have three free probabilities, which cannot identify BKT's four parameters.
    long_counts = np.add.reduceat(np.diff(sequences.offsets) >= 3, first_sequences, dtype=np.int32)
    min_counts = np.minimum.reduce([right_counts, wrong_counts, long_counts])
    has_few_students = np.diff(sequences.skill_offsets) < MIN_STUDENTS
    return np.asarray((min_counts < MIN_COUNT_PER_CATEGORY) | has_few_students)


def drop_empty_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column for column in frame if column.count()])


def _build_list_column(rows: Sequence[tuple[str, ...]]) -> pl.Series:
    """Convert each distinct row once, since polars is slow to convert many lists."""
    codes = {row: code for code, row in enumerate(set(rows))}
    lists = pl.Series(list(map(list, codes)), dtype=pl.List(pl.String))
    return lists.gather([codes[row] for row in rows])
