"""A classifier two-sample test on single students: the cross-validated AUC is the realism score.

The classifier is linear discriminant analysis with a ridge penalty. The features are whitened
without the labels, so training reduces to the difference of the two class means.

References
----------
Lopez-Paz and Oquab (2017), Revisiting Classifier Two-Sample Tests, ICLR.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.data.ragged_sequences import (
    RaggedSequences,
    concatenate_sequences,
    recode_by_frequency,
)
from forreal.model_checking.realism.features import NOT_IN_TRAINING, extract_features
from forreal.stats.metrics import compute_rank_auc

FOLD_COUNT = 5
MIN_STUDENTS = 20
MAX_REPLICATES_PER_FOLD, REPLICATE_ANSWER_BUDGET = 6, 80_000
MAX_SPLITS, SPLIT_ANSWER_BUDGET = 4, 30_000
MIN_RIDGE_PENALTY = 0.02  # relative to each feature's variance


def compute_replicate_auc(
    observed: RaggedSequences,
    fit_and_sample: Callable[[Ints], RaggedSequences],
    rng: np.random.Generator,
) -> float | None:
    """Return the AUC of observed against simulated students, or None below MIN_STUDENTS.

    `fit_and_sample(training_indices)` fits the model to those observed sequences, and returns
    concatenated replicates of all students. Replicates from a fit to all students would leak the
    test fold into training, and a true model would score below 0.5.
    """
    if len(observed) < MIN_STUDENTS:
        return None
    folds = assign_folds(len(observed), rng)
    aucs = []
    for fold in range(FOLD_COUNT):
        is_held_out = folds == fold
        replicates = fit_and_sample(np.flatnonzero(~is_held_out))
        aucs.append(_compute_fold_auc(observed, replicates, is_held_out))
    return float(np.average(aucs, weights=np.bincount(folds)))


def _compute_fold_auc(
    observed: RaggedSequences, replicates: RaggedSequences, is_held_out: Bools
) -> float:
    """Train without the held-out students and their replicates, and return the AUC on those."""
    student_count = len(observed)
    replicate_students = replicates.students
    if replicate_students is None:
        replicate_students = np.arange(len(replicates)) % student_count
    students = np.concatenate([np.arange(student_count), replicate_students])
    pooled = concatenate_sequences(observed, replicates)
    if pooled.items is not None:
        pooled = replace(pooled, items=recode_by_frequency(pooled.items, len(observed.values))[0])

    training = pooled.take(np.flatnonzero(~is_held_out))
    training_indices = np.where(is_held_out, NOT_IN_TRAINING, np.cumsum(~is_held_out) - 1)
    features = extract_features(pooled, training, training_indices[students])
    features, whitening = _fit_whitening(features, student_count)

    is_observed, is_test = np.arange(len(pooled)) < student_count, is_held_out[students]
    contrast = _normalize_mask(is_observed & ~is_test) - _normalize_mask(~is_observed & ~is_test)
    mean_difference = contrast @ features
    scores = features @ (whitening @ (mean_difference @ whitening))
    return compute_score_auc(scores[is_observed & is_test], scores[~is_observed & is_test])


def _normalize_mask(mask: Bools) -> Floats:
    """Return the weights that average the rows of `mask`."""
    return mask / np.count_nonzero(mask)


@dataclass(frozen=True, eq=False)
class LinearDiscriminant:
    """Whitened features in folds, to cross-validate the discriminant on many label vectors."""

    fold_features: tuple[Floats, ...]  # per fold, (rows of the fold, features)
    fold_rows: tuple[Ints, ...]

    @classmethod
    def from_features(cls, features: Floats, folds: Ints, minority_count: int) -> Self:
        """Whiten `features` (rows, features). `minority_count` is the size of the smaller class."""
        features, whitening = _fit_whitening(features, minority_count)
        fold_rows = tuple(np.flatnonzero(folds == fold) for fold in np.unique(folds))
        return cls(tuple(features[rows] @ whitening for rows in fold_rows), fold_rows)

    def compute_scores(self, labels: Bools) -> Floats:
        """Return the out-of-fold scores for `labels`. Both are (label vectors, rows)."""
        indicators = np.stack([labels, ~labels]).astype(np.float64)
        folds = list(zip(self.fold_features, self.fold_rows, strict=True))
        # Both are indexed by fold, class and label vector.
        sums = np.array([indicators[:, :, rows] @ features for features, rows in folds])
        counts = np.array([indicators[:, :, rows].sum(axis=2, keepdims=True) for _, rows in folds])
        training_means = (sums.sum(axis=0) - sums) / (counts.sum(axis=0) - counts).clip(min=1)
        scores = np.empty(labels.shape)
        for (features, rows), (positive, negative) in zip(folds, training_means, strict=True):
            scores[:, rows] = (positive - negative) @ features.T
        return scores

    def compute_aucs(self, labels: Bools) -> Floats:
        """Return the cross-validated AUC of each row of `labels` (label vectors, rows)."""
        pairs = zip(self.compute_scores(labels), labels, strict=True)
        return np.array([compute_score_auc(scores[mask], scores[~mask]) for scores, mask in pairs])


def compute_score_auc(positive_scores: Floats, negative_scores: Floats) -> float:
    # Rounding makes identical sequences tie, whatever the order of floating-point summation.
    return compute_rank_auc(positive_scores.round(9), negative_scores.round(9))


def assign_folds(student_count: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(student_count) % FOLD_COUNT


def choose_split_count(answer_count: int) -> int:
    """Return how often to repeat the cross-validation. One split is noisy in a small log."""
    return min(max(SPLIT_ANSWER_BUDGET // answer_count, 1), MAX_SPLITS)


def choose_replicate_count(answer_count: int) -> int:
    """Return the number of replicates to draw per fold."""
    return min(max(REPLICATE_ANSWER_BUDGET // answer_count, 1), MAX_REPLICATES_PER_FOLD)


def _fit_whitening(features: Floats, sample_size: int) -> tuple[Floats, Floats]:
    """Return the centered features and a whitening matrix, whose ridge falls with `sample_size`."""
    centered = features - features.mean(axis=0)
    covariance = centered.T @ centered / len(centered)
    variances = covariance.diagonal()
    is_varying = variances > 1e-12
    penalty = MIN_RIDGE_PENALTY + is_varying.sum() / sample_size
    ridge = np.where(is_varying, variances * penalty, 1.0)
    return centered, np.linalg.inv(np.linalg.cholesky(covariance + np.diag(ridge))).T
