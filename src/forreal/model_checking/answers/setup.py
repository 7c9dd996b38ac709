"""Building the bootstrap test of each skill of a log of right and wrong answers."""

from functools import partial

import numpy as np

from forreal._utils import parallel
from forreal.data.ids import Ids
from forreal.data.log import Log
from forreal.data.responses import ItemColumn, get_item_ids
from forreal.model_checking.answers.bootstrap import (
    AnswerBootstrapTest,
    NullHypothesis,
    ParameterSource,
)
from forreal.model_checking.answers.design import build_response_designs
from forreal.model_checking.answers.statistics import SkillItems, compute_log_likelihood_gain
from forreal.model_checking.realism.classifier import choose_split_count
from forreal.model_checking.results import Skip, SkipReason, TestMetadata
from forreal.models.base import AnyModel, BaseEstimator, BaseFittedModel
from forreal.models.design import ResponseDesign
from forreal.models.protocols import NullModel

MIN_ANSWERS = 100
MIN_LATER_ANSWERS = 25  # third or later ones; a few parameters can fit almost any first two
MIN_ANSWERS_PER_OUTCOME = 5
# A saved model is slightly shrunk, so on its own log it is slightly below the maximum likelihood.
SAME_LOG_TOLERANCE = 1.0  # nats
MAX_TRAINING_RATIO = 10  # to this log's students; more would barely narrow the null distribution


def build_answer_tests(log: Log, model: AnyModel) -> list[AnswerBootstrapTest | TestMetadata]:
    """Return a test for each skill or, for a skill with too little data, the reason to skip it."""
    column = model.choose_item_column(log)
    designs = build_response_designs(log, column)
    if isinstance(model, BaseEstimator):
        model.validate_log(log)
        hypotheses = {
            skill: NullHypothesis(null_model, ParameterSource.THIS_LOG)
            for skill, null_model in _fit_testable_skills(model, designs, log, column).items()
        }
    else:
        hypotheses = _build_saved_hypotheses(model, designs, log, column)
    tasks = [(design, hypotheses[design.skill]) for design in designs if design.skill in hypotheses]
    build = partial(_build_test, get_item_ids(log, column), column, choose_split_count(len(log)))
    tests, name = iter(parallel.parallel_map(build, tasks)), model.name
    return [
        next(tests) if design.skill in hypotheses else _build_skipped_metadata(design, name)
        for design in designs
    ]


def _fit_testable_skills(
    estimator: BaseEstimator, designs: list[ResponseDesign], log: Log, column: ItemColumn
) -> dict[str, NullModel]:
    testable = [design for design in designs if _find_skip_reason(design) is None]
    models = estimator.fit_null_models(testable, log, column)
    return {design.skill: model for design, model in zip(testable, models, strict=True)}


def _build_saved_hypotheses(
    model: BaseFittedModel, designs: list[ResponseDesign], log: Log, column: ItemColumn
) -> dict[str, NullHypothesis]:
    """A saved model may have been fitted to this log or to other students, or written by hand."""
    designs = [design for design in designs if design.answer_count >= MIN_ANSWERS]
    saved_models = model.create_null_models([design.skill for design in designs], log, column)
    sizes, local_fits = model.get_training_sizes(), {}
    if sizes is not None and model.estimator is not None:
        at_least_as_large = [d for d in designs if 0 < (sizes.get(d.skill) or 0) <= d.student_count]
        local_fits = _fit_testable_skills(model.estimator, at_least_as_large, log, column)
    hypotheses = {}
    for design, saved in zip(designs, saved_models, strict=True):
        if sizes is not None and design.skill not in sizes:
            hypothesis = NullHypothesis(saved, ParameterSource.POOLED)
        elif sizes is None or not (training_size := sizes[design.skill]):
            hypothesis = NullHypothesis(saved, ParameterSource.EXACT)
        else:
            local_fit = local_fits.get(design.skill)
            hypothesis = _build_estimated_hypothesis(design, saved, training_size, local_fit)
        hypotheses[design.skill] = hypothesis
    return hypotheses


def _build_estimated_hypothesis(
    design: ResponseDesign, saved: NullModel, training_size: int, local_fit: NullModel | None
) -> NullHypothesis:
    if local_fit is not None and training_size == design.student_count:
        predictions = (model.predict_proba(design.responses) for model in (local_fit, saved))
        gain = compute_log_likelihood_gain(design.responses, *predictions)[0]
        if abs(gain) <= SAME_LOG_TOLERANCE:
            return NullHypothesis(local_fit, ParameterSource.THIS_LOG)
    student_count = min(training_size, MAX_TRAINING_RATIO * design.student_count)
    training_design = design.select_students(np.arange(student_count) % design.student_count)
    return NullHypothesis(saved, ParameterSource.OTHER_STUDENTS, training_design, local_fit)


def _build_test(
    item_ids: Ids | None,
    column: ItemColumn,
    split_count: int,
    task: tuple[ResponseDesign, NullHypothesis],
) -> AnswerBootstrapTest:
    design, hypothesis = task
    items = SkillItems.from_responses(design.responses, item_ids, column)
    return AnswerBootstrapTest.from_design(design, hypothesis, items, split_count)


def _build_skipped_metadata(design: ResponseDesign, model_name: str) -> TestMetadata:
    skip = _find_skip_reason(design)
    return TestMetadata(design.skill, model_name, design.student_count, design.answer_count, skip)


def _find_skip_reason(design: ResponseDesign) -> Skip | None:
    if design.answer_count < MIN_ANSWERS:
        return Skip(SkipReason.TOO_FEW_ANSWERS, design.answer_count, MIN_ANSWERS)
    if (np.diff(design.sequences.offsets) - 2).clip(min=0).sum() < MIN_LATER_ANSWERS:
        return Skip(SkipReason.TOO_FEW_LONG_SEQUENCES)
    right_count = int(design.sequences.answers.sum(dtype=np.int64))
    if min(right_count, design.answer_count - right_count) < MIN_ANSWERS_PER_OUTCOME:
        is_mostly_right = 2 * right_count > design.answer_count
        return Skip(SkipReason.NEARLY_ALL_RIGHT if is_mostly_right else SkipReason.NEARLY_ALL_WRONG)
    return None
