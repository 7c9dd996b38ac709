"""Cross-validation of several models on the same folds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from forreal._utils import parallel, progress
from forreal._utils.arrays import Floats, Ints
from forreal.data.log import Log
from forreal.data.sequences import group_answers_by_skill
from forreal.errors import InputError
from forreal.model_checking.answers.realism_score import compute_log_realism_auc
from forreal.model_selection.folds import TRAINING_ONLY, Folds, Split, assign_folds
from forreal.models.base import BaseEstimator
from forreal.stats import metrics
from forreal.stats.intervals import approximate_t_95

Metric = Callable[[Ints, Floats], float]  # of the answers and their predictions

GAP_COLUMNS = ("log_loss_gap", "gap_low", "gap_high")
_RESERVED_COLUMNS = ("model", *metrics.PredictionScores._fields, "realism_auc", *GAP_COLUMNS)
_MIN_STUDENTS_FOR_INTERVAL = 10


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """`models` has a row for each model. Its gap is its log loss minus the lowest."""

    split: Split
    fold_count: int
    answer_count: int  # that were predicted
    student_count: int
    models: pl.DataFrame
    calibration: Mapping[str, pl.DataFrame]

    @property
    def best(self) -> str:
        """The model with the lowest log loss."""
        return str(self.models.sort("log_loss", maintain_order=True)["model"][0])

    def find_close_models(self) -> list[str] | None:
        """Return the other models whose gap could be 0, or None if there are no intervals."""
        others = self.models.filter(pl.col("model") != self.best)
        if not others["gap_low"].count():
            return None
        return others.filter(pl.col("gap_low") <= 0)["model"].to_list()

    def to_dict(self) -> dict[str, Any]:
        models = [
            row | {"calibration": self.calibration[row["model"]].to_dicts()}
            for row in self.models.iter_rows(named=True)
        ]
        return {
            "split": self.split,
            "folds": self.fold_count,
            "answers": self.answer_count,
            "students": self.student_count,
            "best": self.best,
            "models": models,
        }


def evaluate_models(
    log: Log,
    estimators: Sequence[BaseEstimator],
    split: Split,
    fold_count: int,
    custom_metrics: Mapping[str, Metric],
    with_realism: bool,
    seed: int,
) -> Evaluation:
    for name in custom_metrics.keys() & _RESERVED_COLUMNS:
        raise InputError(f"The metric name {name!r} is taken by a built-in column. Rename it.")
    answer_rows = group_answers_by_skill(log).rows
    for estimator in estimators:
        estimator.validate_log(log)
    answered = log if len(answer_rows) == len(log) else log.take(np.sort(answer_rows))
    folds = assign_folds(answered, split, fold_count, seed)
    is_tested = folds.test_fold != TRAINING_ONLY
    assert answered.correct is not None
    correct, students = answered.correct[is_tested], answered.student.codes[is_tested]

    rows, student_losses, calibration = [], [], {}
    for estimator in estimators:
        p_correct = predict_held_out(answered, estimator, folds)[is_tested]
        row = {"model": estimator.name, **metrics.compute_scores(correct, p_correct)._asdict()}
        row["realism_auc"] = compute_log_realism_auc(log, estimator, seed) if with_realism else None
        for name, metric in custom_metrics.items():
            row[name] = float(metric(correct.astype(np.int64), p_correct.copy()))
        rows.append(row)
        student_losses.append(np.bincount(students, metrics.compute_log_losses(correct, p_correct)))
        calibration[estimator.name] = metrics.compute_calibration(correct, p_correct, students)
    answer_counts = np.bincount(students)
    has_answers = answer_counts > 0
    gaps = _compute_gaps(
        np.array(student_losses, np.float64)[:, has_answers], answer_counts[has_answers]
    )
    table = pl.DataFrame(rows).hstack(gaps)
    table = table.with_columns(pl.exclude("model").cast(pl.Float64).fill_nan(None))
    return Evaluation(split, folds.count, len(correct), int(has_answers.sum()), table, calibration)


def predict_held_out(log: Log, estimator: BaseEstimator, folds: Folds) -> Floats:
    """Predict each row with a fit that did not see it. A row that no fold predicts gets NaN."""
    predict_fold = partial(_predict_fold, log, estimator, folds)
    label = f"Cross-validating {estimator.name}"
    if log.skill.count < folds.count:
        fold_predictions = parallel.parallel_map(predict_fold, range(folds.count), label)
    else:  # each fit is parallel over its skills, and only one fold's rows are in memory
        fold_predictions = []
        with progress.track_task(label, folds.count) as advance_progress:
            for fold in range(folds.count):
                fold_predictions.append(predict_fold(fold))
                advance_progress(1)
    p_correct = np.full(len(log), np.nan)
    for fold, predictions in enumerate(fold_predictions):
        p_correct[folds.test_fold == fold] = predictions
    return p_correct


def _predict_fold(log: Log, estimator: BaseEstimator, folds: Folds, fold: int) -> Floats:
    model = estimator.fit(log.take(folds.get_training_mask(fold)))
    mask = folds.get_history_mask(fold)
    p_correct = model.predict_proba(log.take(mask)).compress(folds.test_fold[mask] == fold)
    if missing_count := np.count_nonzero(np.isnan(p_correct)):
        raise InputError(
            f"The model {estimator.name} predicted NaN for {missing_count:,} held-out answers. "
            "Models are compared on the same answers, so it must predict each one."
        )
    return p_correct


def _compute_gaps(losses: Floats, answer_counts: Ints) -> pl.DataFrame:
    """Return paired differences in log loss, with 95% intervals clustered by student.

    `losses` has shape (models, students), and `answer_counts` has shape (students,).
    """
    excess = losses - losses[losses.sum(axis=1).argmin()]
    student_count, answer_count = len(answer_counts), answer_counts.sum()
    gap = excess.sum(axis=1) / answer_count
    half_width = np.full(len(gap), np.nan)
    if student_count >= _MIN_STUDENTS_FOR_INTERVAL:
        residual_sd = np.std(excess - gap[:, None] * answer_counts, axis=1, ddof=1)
        standard_error = residual_sd * np.sqrt(student_count) / answer_count
        half_width = approximate_t_95(student_count - 1.0) * standard_error
    columns = gap, gap - half_width, gap + half_width
    return pl.DataFrame(dict(zip(GAP_COLUMNS, columns, strict=True)))
