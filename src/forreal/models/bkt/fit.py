"""The fit of BKT to every skill of a log, as named tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats
from forreal.data.log import Log
from forreal.data.responses import ResponseData, build_response_data, get_item_column, get_item_ids
from forreal.data.sequences import AnswerSequences, group_answers_by_skill
from forreal.models.bkt.effects import build_float_columns, decode_effects, nest_effects
from forreal.models.bkt.estimates import SkillEstimates
from forreal.models.bkt.fitting import estimate_skills
from forreal.models.bkt.model import NO_NAMES, BktModel
from forreal.models.bkt.parameters import FIRST_EFFECT, PackedParameters
from forreal.models.bkt.shrinkage import UNSHRUNK_STUDENT_COUNT, shrink_estimates
from forreal.models.bkt.spec import CORE, STANDARD, BktSpec, format_model_name, get_core_names
from forreal.models.estimates import ModelFit, ParameterInfo, build_skill_table

_PARAMETERS = {
    "prior": ParameterInfo("knew it at the start", is_probability=True),
    "learn": ParameterInfo("learns it, per answer", is_probability=True, is_sort_key=True),
    "guess": ParameterInfo("right without knowing", is_probability=True),
    "slip": ParameterInfo("wrong despite knowing", is_probability=True),
    "forget": ParameterInfo("forgets it, per answer", is_probability=True),
    "prior_if_wrong": ParameterInfo("knows, if first wrong", is_probability=True),
    "prior_if_right": ParameterInfo("knows, if first right", is_probability=True),
    "ability_sd": ParameterInfo("spread, in logits"),
}


class UnshrunkEstimates(NamedTuple):
    """The input to shrinkage: each skill's estimates or, with ability, their joint refit."""

    skills: pl.DataFrame
    effects: pl.DataFrame
    shared_ability: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BktFit(ModelFit):
    """Maximum-likelihood estimates. The predictive model shrinks them toward the other skills'."""

    spec: BktSpec
    unshrunk: UnshrunkEstimates

    @cached_property
    def predictive_model(self) -> BktModel:
        skills, effects, shared_ability = self.unshrunk
        skills, effects, pooled = shrink_estimates(skills, effects, self.spec)
        return BktModel(self.spec, self.item_column, skills, effects, pooled, shared_ability)

    def get_effects_by_skill(self) -> Mapping[str, dict[str, Any]]:
        entries = nest_effects(self.effects, pl.col("value"))
        intervals = nest_effects(self.effects.drop_nulls("low"), pl.concat_list("low", "high"))
        for skill, skill_intervals in intervals.items():
            entries[skill]["effect_intervals"] = skill_intervals
        return entries

    def merge(self, others: Sequence[Self]) -> Self:
        fits = [self, *others]
        unshrunk = UnshrunkEstimates(
            _concatenate_tables(fit.unshrunk.skills for fit in fits),
            _concatenate_tables(fit.unshrunk.effects for fit in fits),
            all(fit.unshrunk.shared_ability for fit in fits),
        )
        return replace(
            self,
            skills=_concatenate_tables(fit.skills for fit in fits),
            effects=_concatenate_tables(fit.effects for fit in fits),
            selections={skill: value for fit in fits for skill, value in fit.selections.items()},
            unshrunk=unshrunk,
        )


def fit_log(log: Log, spec: BktSpec = STANDARD, with_intervals: bool = True) -> BktFit:
    """Fit each skill. Without intervals, a model with features is fitted faster."""
    answers, item_ids = group_answers_by_skill(log), get_item_ids(log)
    sequences = answers.sequences
    students = log.student.codes[answers.rows[sequences.offsets[:-1]]]
    # Standard BKT ignores items, and gathering them is slow on a large log.
    responses = ResponseData(sequences) if spec.is_standard else build_response_data(log, answers)
    estimates = estimate_skills(responses, students, spec, with_intervals)

    skill_names = pl.Series("skill", answers.skill_names, pl.String)
    item_names = NO_NAMES if item_ids is None else item_ids.names
    skills = _build_table(skill_names, sequences, estimates, estimates.parameters)
    effects = decode_effects(estimates.parameters, skill_names, item_names)
    unshrunk = UnshrunkEstimates(skills, effects, estimates.shared_ability)
    if (joint := estimates.joint_parameters) is not None:
        unshrunk = unshrunk._replace(
            skills=_build_table(skill_names, sequences, estimates, joint),
            effects=decode_effects(joint, skill_names, item_names),
        )
    effect_intervals = estimates.intervals[estimates.parameters.keys >= FIRST_EFFECT]
    selections = zip(answers.skill_names, estimates.selections, strict=True)
    return BktFit(
        model_name=spec.name,
        skills=skills,
        parameters=_PARAMETERS,
        effects=effects.hstack(build_float_columns(("low", "high"), effect_intervals.T)),
        item_column=get_item_column(log),
        selections={skill: value for skill, value in selections if value},
        unshrunk_student_count=UNSHRUNK_STUDENT_COUNT,
        spec=spec,
        unshrunk=unshrunk,
    )


def _build_table(
    skill_names: pl.Series,
    sequences: AnswerSequences,
    estimates: SkillEstimates,
    parameters: PackedParameters,
) -> pl.DataFrame:
    models, model_indices = np.unique(parameters.features, return_inverse=True)
    columns: dict[str, Floats] = {}
    for core_index, name in enumerate(CORE):
        is_present = np.array([name in get_core_names(model) for model in models.tolist()])
        indices = parameters.offsets[:-1] + core_index
        values = np.vstack([parameters.values[indices], estimates.intervals[indices].T])
        columns[name] = np.where(is_present[model_indices], values, np.nan)
    return build_skill_table(
        skill_names,
        pl.Series(list(map(format_model_name, models.tolist()))).gather(model_indices),
        sequences,
        estimates=columns,
        log_likelihood=estimates.log_likelihood,
        parameter_count=estimates.parameter_count,
        converged=estimates.converged,
        flags=estimates.flags,
    )


def _concatenate_tables(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).sort("skill", maintain_order=True)
