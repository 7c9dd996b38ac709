"""The realism score of a model of answers: a classifier's AUC on real and simulated students."""

from dataclasses import replace
from functools import partial

import numpy as np

from forreal._utils import parallel
from forreal._utils.arrays import Ints
from forreal._utils.seeds import create_rng
from forreal.data.log import Log
from forreal.data.ragged_sequences import RaggedSequences
from forreal.data.responses import get_item_column
from forreal.model_checking.answers.design import build_response_designs, to_ragged_sequences
from forreal.model_checking.answers.stopping import refit_stopping_rule
from forreal.model_checking.monte_carlo.protocol import CLASSIFIER_STREAM
from forreal.model_checking.realism.classifier import (
    MIN_STUDENTS,
    choose_replicate_count,
    choose_split_count,
    compute_replicate_auc,
)
from forreal.model_checking.results import compute_mean_auc
from forreal.models.base import BaseEstimator
from forreal.models.design import ResponseDesign
from forreal.models.protocols import NullModel

MAX_CLASSIFIED_STUDENTS = 20_000  # enough to give the score to within about 0.005


def compute_log_realism_auc(log: Log, estimator: BaseEstimator, seed: int = 0) -> float | None:
    """Return the mean score over the skills, weighted by their answers. 0.5 is best.

    Returns None if no skill has enough students, or the model cannot simulate a skill alone.
    """
    if estimator.scope != "skill":
        return None
    # The classifier sees the same item ids under every model, so that the scores are comparable.
    column = get_item_column(log)
    designs = [
        design
        for design in build_response_designs(log, column)
        if design.student_count >= MIN_STUDENTS
    ]
    # The mean over many skills is stable with few replicates of each.
    answer_count = 1 + sum(design.answer_count for design in designs)
    counts = choose_replicate_count(answer_count), choose_split_count(answer_count)
    tasks = list(zip(designs, estimator.fit_null_models(designs, log, column), strict=True))
    scores = parallel.parallel_map(partial(_score_skill, *counts, seed), tasks, "Scoring realism")
    return compute_mean_auc(scores)


def compute_skill_realism_auc(
    design: ResponseDesign,
    model: NullModel,
    should_refit: bool,
    replicate_count: int,
    split_count: int,
    rng: np.random.Generator,
) -> float | None:
    """Return the cross-validated AUC, averaged over `split_count` assignments to folds.

    `should_refit` is for a model that was fitted to these students. Each fold then refits it to
    its training students, so that the held-out ones are new to the model too.
    """
    if design.student_count > MAX_CLASSIFIED_STUDENTS:
        sample = rng.choice(design.student_count, MAX_CLASSIFIED_STUDENTS, replace=False)
        design = design.select_students(sample)

    def sample_fold_replicates(training_students: Ints) -> RaggedSequences:
        training = design.select_students(training_students)
        fold_model = model.refit(training.responses) if should_refit else model
        stopping = design.stopping
        if stopping is not None:
            stopping = refit_stopping_rule(stopping, training.sequences, training_students)
        fold_design = replace(design, stopping=stopping)
        return to_ragged_sequences(fold_model.sample_responses(fold_design, replicate_count, rng))

    real = to_ragged_sequences(design.responses)
    aucs = [compute_replicate_auc(real, sample_fold_replicates, rng) for _ in range(split_count)]
    return compute_mean_auc([(auc, 1) for auc in aucs])


def _score_skill(
    replicate_count: int, split_count: int, seed: int, task: tuple[ResponseDesign, NullModel]
) -> tuple[float | None, int]:
    design, model = task
    rng = create_rng(seed, design.content_hash, CLASSIFIER_STREAM)
    auc = compute_skill_realism_auc(design, model, True, replicate_count, split_count, rng)
    return auc, design.answer_count
