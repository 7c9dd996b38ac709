"""Metrics of probabilistic predictions of right and wrong answers."""

from typing import NamedTuple

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats, Ints
from forreal.stats.intervals import Z_95

BIN_COUNT = 10


class PredictionScores(NamedTuple):
    """A metric is None where it is undefined for the answers."""

    auc: float | None
    rmse: float | None
    log_loss: float | None  # the mean, in nats
    accuracy: float | None


def compute_scores(correct: Ints, p_correct: Floats) -> PredictionScores:
    if not len(correct):
        return PredictionScores(None, None, None, None)
    return PredictionScores(
        compute_auc(correct, p_correct),
        float(np.sqrt(np.mean((correct - p_correct) ** 2))),
        float(np.mean(compute_log_losses(correct, p_correct))),
        float(np.mean((p_correct >= 0.5) == correct)),
    )


def compute_log_losses(correct: Ints, p_correct: Floats) -> Floats:
    return np.negative(np.log(np.abs(1 - correct - p_correct)))


def compute_auc(correct: Ints, p_correct: Floats) -> float | None:
    """Return the area under the ROC curve, or None unless both answers occur."""
    right, wrong = (p_correct.compress(correct == answer) for answer in (1, 0))
    return compute_rank_auc(right, wrong) if len(right) and len(wrong) else None


def compute_rank_auc(positive_scores: Floats, negative_scores: Floats) -> float:
    """Return the normalised Mann-Whitney U: P(positive > negative), with ties counting half."""
    positives, negatives = np.sort(positive_scores), np.sort(negative_scores)
    below, at_most = (negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    return float((below + at_most) / (2 * len(positives) * len(negatives)))


def compute_calibration(correct: Ints, p_correct: Floats, students: Ints) -> pl.DataFrame:
    """Return the accuracy in each tenth of `p_correct`, with 95% intervals clustered by student."""
    # In numpy, since polars sums a group in an order that varies, and with it the rounding.
    bins = np.minimum((p_correct * BIN_COUNT).astype(np.int64), BIN_COUNT - 1)
    cells = students * np.int64(BIN_COUNT) + bins
    cell_count = (int(students.max(initial=0)) + 1) * BIN_COUNT
    is_used = np.bincount(bins, minlength=BIN_COUNT) > 0
    student_counts, student_successes = (
        np.bincount(cells, weights, cell_count).reshape(-1, BIN_COUNT)[:, is_used]
        for weights in (None, correct)
    )
    counts, successes = student_counts.sum(axis=0), student_successes.sum(axis=0)
    observed = successes / counts
    residuals = student_successes - observed * student_counts
    clustered_variance = (residuals**2).sum(axis=0) / counts**2
    # The Agresti-Coull variance keeps a small bin that is all right from looking certain.
    smoothed = (successes + 2) / (counts + 4)
    binomial_variance = smoothed * (1 - smoothed) / (counts + 4)
    half_width = Z_95 * np.sqrt(np.maximum(clustered_variance, binomial_variance))
    columns = {
        "answers": counts,
        "predicted": np.bincount(bins, p_correct, BIN_COUNT)[is_used] / counts,
        "observed": observed,
        "low": (observed - half_width).clip(0, 1),
        "high": (observed + half_width).clip(0, 1),
    }
    return pl.DataFrame(columns)
