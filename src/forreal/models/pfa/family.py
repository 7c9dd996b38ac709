"""PFA's entry in the registry of model families: its estimator, model and online filter."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.ids import MISSING
from forreal.data.log import Log
from forreal.data.responses import ItemColumn, concatenate_responses
from forreal.data.sequences import group_answers_by_skill
from forreal.errors import InputError, format_option
from forreal.io.reading import TIME_ROLES
from forreal.models.base import MODEL_FORMAT, MODEL_FORMAT_VERSION, BaseEstimator, BaseFittedModel
from forreal.models.design import ResponseDesign
from forreal.models.estimates import (
    DirectFit,
    ParameterInfo,
    build_skill_table,
    drop_empty_columns,
    find_thin_skills,
)
from forreal.models.pfa import regression
from forreal.models.pfa.null_model import NAME, PfaNullModel
from forreal.models.pfa.regression import PARAMETER_NAMES
from forreal.models.prediction import get_answers
from forreal.models.protocols import Bounds, Fixed, NullModel, OnlineFilter, Scope

_PARAMETERS = {
    "intercept": ParameterInfo("logit at the start"),
    "success_slope": ParameterInfo("gain per right answer", is_sort_key=True),
    "failure_slope": ParameterInfo("gain per wrong answer"),
}


@dataclass(frozen=True)
class PfaEstimator(BaseEstimator):
    """Each skill has its own regression, so an attempt with several skills is a row in each."""

    @property
    def name(self) -> str:
        return NAME

    @property
    def scope(self) -> Scope:
        return "skill"

    @property
    def unused_roles(self) -> tuple[str, ...]:
        return (*TIME_ROLES, "item")

    def fit(self, log: Log) -> BaseFittedModel:
        return self.estimate(log, with_intervals=False).model

    def estimate(self, log: Log, with_intervals: bool = True) -> DirectFit:
        answers = group_answers_by_skill(log)
        sequences, skill_count = answers.sequences, answers.sequences.skill_count
        fit = regression.fit_regressions(sequences)
        half_widths = regression.compute_half_widths(sequences, fit) if with_intervals else np.nan
        values = np.stack([fit.coefficients + side * half_widths for side in (-1, 1)])
        estimates = np.concatenate([fit.coefficients[None], values]).transpose(2, 0, 1)
        skills = build_skill_table(
            pl.Series(answers.skill_names, dtype=pl.String),
            pl.Series([NAME] * skill_count),
            sequences,
            estimates=dict(zip(PARAMETER_NAMES, estimates, strict=True)),
            log_likelihood=fit.log_likelihood,
            parameter_count=np.full(skill_count, float(len(PARAMETER_NAMES))),
            converged=fit.converged,
            flags=[("thin",) if is_thin else () for is_thin in find_thin_skills(sequences)],
        )
        pooled = np.average(fit.coefficients, axis=0, weights=np.diff(sequences.skill_offsets))
        model = PfaModel(skills.select("skill", "students", *PARAMETER_NAMES), pooled)
        return DirectFit(model_name=NAME, skills=skills, parameters=_PARAMETERS, model=model)

    def fit_null_models(
        self, designs: Sequence[ResponseDesign], log: Log, column: ItemColumn
    ) -> list[NullModel]:
        if not designs:
            return []
        sequences = concatenate_responses([design.responses for design in designs]).sequences
        return [PfaNullModel(row) for row in regression.fit_regressions(sequences).coefficients]


@dataclass(frozen=True, eq=False, repr=False)
class PfaModel(BaseFittedModel):
    skills: pl.DataFrame  # skill, students and PARAMETER_NAMES
    pooled: Floats  # (3,): for a skill that is not in `skills`
    fit_records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # from the file

    @property
    def name(self) -> str:
        return NAME

    @property
    def estimator(self) -> PfaEstimator:
        return PfaEstimator()

    def get_coefficients(self, skills: Sequence[str] | pl.Series) -> Floats:
        """Return the coefficients of `skills`, with shape (skills, 3)."""
        indices = {name: index for index, name in enumerate(self.skills["skill"])}
        table = np.vstack([self.skills.select(PARAMETER_NAMES).to_numpy(), self.pooled])
        return table[[indices.get(skill, -1) for skill in skills]]

    def predict_proba(self, log: Log) -> Floats:
        rows = np.flatnonzero(log.skill.codes != MISSING)
        rows = rows[np.argsort(log.skill.codes[rows], kind="stable")]
        skills, students = log.skill.codes[rows], log.student.codes[rows]
        is_first = (np.diff(skills, prepend=-1) != 0) | (np.diff(students, prepend=-1) != 0)
        offsets = np.append(np.flatnonzero(is_first), len(rows))
        history = regression.count_history(get_answers(log)[rows], offsets)
        coefficients = self.get_coefficients(log.skill.names).T[:, skills]
        p_correct = np.full(len(log), np.nan)
        p_correct[rows] = regression.compute_probabilities(coefficients, *history)
        return p_correct

    def create_filter(self) -> OnlineFilter:
        return PfaFilter(self)

    def create_null_models(
        self, skills: Sequence[str], log: Log, column: ItemColumn
    ) -> list[NullModel]:
        return [PfaNullModel(row) for row in self.get_coefficients(skills)]

    def get_training_sizes(self) -> Mapping[str, int | None]:
        return dict(self.skills.select("skill", "students").iter_rows())

    def to_frame(self) -> pl.DataFrame:
        return drop_empty_columns(self.skills)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": MODEL_FORMAT,
            "format_version": MODEL_FORMAT_VERSION,
            "family": NAME,
            "pooled": dict(zip(PARAMETER_NAMES, self.pooled.tolist(), strict=True)),
            "skills": [
                row | dict(self.fit_records.get(row["skill"], {}))
                for row in self.to_frame().iter_rows(named=True)
            ],
        }


class PfaFilter:
    """The state of a student in a skill is the count of each answer."""

    item_column = None

    def __init__(self, model: PfaModel) -> None:
        skills = model.skills["skill"]
        self._coefficients = dict(zip(skills, model.get_coefficients(skills), strict=True))
        self._pooled = model.pooled
        self._counts: dict[str, dict[str, Counter[int]]] = {}  # by student, skill and answer

    def predict_proba(self, student: str, skill: str, item: str | None) -> float:
        counts = self._counts.get(student, {}).get(skill, Counter())
        coefficients = self._coefficients.get(skill, self._pooled)
        successes, failures = np.array(counts[1]), np.array(counts[0])
        return float(regression.compute_probabilities(coefficients, successes, failures))

    def update(self, student: str, skills: Sequence[str], correct: int, item: str | None) -> None:
        for skill in skills:
            self._counts.setdefault(student, {}).setdefault(skill, Counter())[correct] += 1

    def remove(self, student: str, skill: str | None) -> None:
        if skill is not None:
            self._counts.get(student, {}).pop(skill, None)
        if skill is None or not self._counts.get(student):
            self._counts.pop(student, None)

    def get_answer_counts(self) -> Mapping[tuple[str, str], int]:
        return {
            (student, skill): counts.total()
            for student, skills in list(self._counts.items())
            for skill, counts in list(skills.items())
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            student: {
                "skills": {
                    skill: {"successes": counts[1], "failures": counts[0]}
                    for skill, counts in list(skills.items())
                }
            }
            for student, skills in list(self._counts.items())
        }

    def load_state(self, students: dict[str, Any], source: str) -> None:
        from forreal.models.pfa.schema import parse_students

        for student, state in parse_students(students, source).items():
            self._counts[student] = {
                skill: Counter({1: counts.successes, 0: counts.failures})
                for skill, counts in state.skills.items()
            }


def create_estimator(name: str, fixed: Fixed, bounds: Bounds) -> PfaEstimator:
    if fixed or bounds:
        option = format_option("fixed" if fixed else "bounds")
        raise InputError(f"The model {NAME} has no parameter that {option} can set. Omit it.")
    return PfaEstimator()


def parse_model(document: Any, source: str) -> PfaModel:
    from forreal.models.pfa.schema import parse_parameters

    return PfaModel(*parse_parameters(document, source))
