"""The two-sample permutation test of one skill.

Under the null hypothesis the students of both logs are exchangeable, so a replicate is a random
permutation of the log labels. The statistics are differences of group means, and the AUC of a
classifier two-sample test.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.hashing import hash_arrays
from forreal._utils.seeds import create_rng
from forreal.data.log import MISSING
from forreal.data.measure import TIME
from forreal.data.ragged_sequences import RaggedSequences, recode_by_frequency
from forreal.model_checking.answers import history_residuals as history
from forreal.model_checking.answers.item_residuals import MAX_REPORTED_ITEMS, sum_item_residuals
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import (
    ALL_ATTEMPTS,
    Group,
    GroupKind,
    Quantity,
    build_item_groups,
)
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult, StatisticFamily
from forreal.model_checking.monte_carlo.protocol import CLASSIFIER_STREAM, Explanation
from forreal.model_checking.realism.classifier import LinearDiscriminant, assign_folds
from forreal.model_checking.realism.features import extract_features
from forreal.model_checking.residuals import BAND_Z, COUNT, EXPECTED, GroupMeans
from forreal.model_checking.results import Evidence, Reference, TestMetadata

# The layout of the vector of statistics: the first history groups, the most frequent items, the
# overall mean and the mean log sequence length. The classifier's AUC follows these groups.
_HISTORY_GROUP_COUNT = history.CORRECT_FRACTION.stop
_ITEMS = slice(_HISTORY_GROUP_COUNT, _HISTORY_GROUP_COUNT + MAX_REPORTED_ITEMS)
_OVERALL, _LOG_LENGTH, _AUC = range(_ITEMS.stop, _ITEMS.stop + 3)
_GROUP_COUNT = _AUC

_FAMILIES = {
    cause: StatisticFamily(cause, columns, is_one_sided=cause == Cause.WHOLE_SEQUENCES)
    for cause, columns in (
        (Cause.WHOLE_SEQUENCES, slice(_AUC, _AUC + 1)),
        (Cause.OVERALL_MEAN, slice(_OVERALL, _OVERALL + 1)),
        (Cause.SEQUENCE_LENGTH, slice(_LOG_LENGTH, _LOG_LENGTH + 1)),
        (Cause.LEARNING_CURVE, history.ATTEMPT),
        (Cause.STREAKS, history.LAST_TWO),
        (Cause.STUDENT_DIFFERENCES, history.CORRECT_FRACTION),
        (Cause.ITEM_DIFFERENCES, _ITEMS),
    )
}
_CURVE_GROUPS = (history.ATTEMPT, history.LAST_TWO, history.CORRECT_FRACTION, _ITEMS)
_TIME_GROUP_KINDS = {
    GroupKind.LAST_TWO_ANSWERS: GroupKind.LAST_TWO_TIMES,
    GroupKind.CORRECT_FRACTION: GroupKind.SLOW_FRACTION,
}
_SEQUENCE_BATCH_SIZE = 4096


class _SampleMeans(NamedTuple):
    counts: Floats  # (2 samples, label vectors, groups)
    means: Floats  # (2 samples, label vectors, groups)
    standard_errors: Floats  # (label vectors, groups): of the difference, assuming independence


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """A `MonteCarloTest` on the pooled sequences of two logs."""

    metadata: TestMetadata
    content_hash: int
    is_first: Bools  # (sequences,): the observed labels, true for the first log
    counts: Floats  # (sequences, groups)
    totals: Floats  # (sequences, groups)
    value_sds: Floats  # (groups,): the standard deviation of a single value
    classifier: LinearDiscriminant
    measure: str
    item_names: list[str]  # of the most frequent items

    families: ClassVar = tuple(_FAMILIES.values())

    @classmethod
    def from_samples(
        cls,
        metadata: TestMetadata,
        pooled: RaggedSequences,
        first_count: int,
        measure: str,
        names_by_code: pl.Series,
        seed: int,
    ) -> Self:
        """Build the test. The first `first_count` sequences of `pooled` are the first log's."""
        is_first = np.arange(len(pooled)) < first_count
        order, students = _sort_by_content(pooled, is_first)
        pooled, is_first = pooled.take(order), is_first[order]
        item_names = []
        if pooled.items is not None:
            item_ranks, ranked_codes = recode_by_frequency(pooled.items)
            pooled = replace(pooled, items=item_ranks)
            item_names = names_by_code.gather(ranked_codes[:MAX_REPORTED_ITEMS]).to_list()
        content_hash = hash_arrays(pooled.values, pooled.offsets, is_first)

        # An id in both logs may be one person, so both sequences go into the same fold.
        rng = create_rng(seed, content_hash, CLASSIFIER_STREAM)
        folds = assign_folds(int(students[-1]) + 1, rng)[students]
        features = extract_features(pooled, pooled, np.arange(len(pooled)))
        minority_count = min(first_count, len(pooled) - first_count)
        classifier = LinearDiscriminant.from_features(features, folds, minority_count)

        threshold = np.median(pooled.values) if measure == TIME else 0.5
        counts, totals = _sum_by_group(pooled, threshold)
        value_sds = np.full(_GROUP_COUNT, pooled.values.std())
        value_sds[_LOG_LENGTH] = np.log(pooled.lengths).std()
        return cls(
            metadata=metadata,
            content_hash=content_hash,
            is_first=is_first,
            counts=counts,
            totals=totals,
            value_sds=value_sds,
            classifier=classifier,
            measure=measure,
            item_names=item_names,
        )

    @property
    def observed(self) -> Floats:
        return np.asarray(self._compute_statistics(self.is_first[None])[0])

    def draw_statistics(self, rng: np.random.Generator, replicate_count: int) -> Floats:
        labels = np.tile(self.is_first, (replicate_count, 1))
        # Permuting within folds keeps each fold's class sizes as observed.
        for rows in self.classifier.fold_rows:
            labels[:, rows] = rng.permuted(labels[:, rows], axis=1)
        return self._compute_statistics(labels)

    def compute_realism_auc(self, rng: np.random.Generator | None = None) -> float:
        return float(self.classifier.compute_aucs(self.is_first[None])[0])

    def explain(self, result: MaxStatisticResult) -> Explanation:
        samples = self._compute_sample_means(self.is_first[None])
        means = GroupMeans(
            counts=samples.counts[:, 0].min(axis=0),
            observed=samples.means[0, 0],
            expected=samples.means[1, 0],
            half_widths=BAND_Z * result.replicate_sds[:_GROUP_COUNT] * samples.standard_errors[0],
            z_scores=result.z_scores[:_GROUP_COUNT],
        )
        groups = self._build_groups()
        evidence = tuple(
            Evidence(
                cause,
                *self._find_largest_difference(cause, means, groups),
                p_value=float(result.adjusted_p_values[index]),
                strength=float(result.family_z_scores[index]),
                reference=Reference.OTHER_LOG,
            )
            for index, cause in enumerate(_FAMILIES)
        )
        quantity = Quantity.MEAN_LOG_TIME if self.measure == TIME else Quantity.CORRECT_RATE
        curves = (means.build_curve(quantity, groups, columns) for columns in _CURVE_GROUPS)
        return Explanation(evidence, tuple(curve for curve in curves if len(curve.groups) > 1))

    def _compute_sample_means(self, labels: Bools) -> _SampleMeans:
        indicators = np.stack([labels, ~labels]).astype(np.float64)
        counts = indicators @ self.counts
        divisors = counts.clip(min=1)
        standard_errors = self.value_sds * np.sqrt((1 / divisors).sum(axis=0)) + 1e-6
        return _SampleMeans(counts, indicators @ self.totals / divisors, standard_errors)

    def _compute_statistics(self, labels: Bools) -> Floats:
        """Return (label vectors, statistics) for `labels` (label vectors, sequences)."""
        counts, (first_means, second_means), standard_errors = self._compute_sample_means(labels)
        z_scores = (first_means - second_means) / standard_errors * counts.all(axis=0)
        first_count = self.is_first.sum()
        second_count = len(self.is_first) - first_count
        auc_sd = math.sqrt((1 / first_count + 1 / second_count) / 12)  # as for Mann-Whitney U
        return np.column_stack([z_scores, (self.classifier.compute_aucs(labels) - 0.5) / auc_sd])

    def _find_largest_difference(
        self, cause: Cause, means: GroupMeans, groups: tuple[Group, ...]
    ) -> tuple[Quantity, Group, float, float]:
        """Return the quantity, the group and the two logs' values that best show `cause`."""
        if cause == Cause.WHOLE_SEQUENCES:
            return Quantity.CLASSIFIER_AUC, ALL_ATTEMPTS, self.compute_realism_auc(), 0.5
        column = means.find_largest_deviation(_FAMILIES[cause].columns)
        first, second = float(means.observed[column]), float(means.expected[column])
        if cause == Cause.SEQUENCE_LENGTH:
            return Quantity.SEQUENCE_LENGTH, ALL_ATTEMPTS, math.exp(first), math.exp(second)
        if self.measure == TIME:
            return Quantity.SECONDS, groups[column], math.exp(first), math.exp(second)
        return Quantity.CORRECT_RATE, groups[column], first, second

    def _build_groups(self) -> tuple[Group, ...]:
        history_groups = history.GROUPS[:_HISTORY_GROUP_COUNT]
        if self.measure == TIME:
            history_groups = tuple(
                group._replace(kind=_TIME_GROUP_KINDS.get(group.kind, group.kind))
                for group in history_groups
            )
        item_groups = build_item_groups(GroupKind.ITEM, self.item_names, MAX_REPORTED_ITEMS)
        return (*history_groups, *item_groups, ALL_ATTEMPTS, ALL_ATTEMPTS)


def _sort_by_content(pooled: RaggedSequences, is_first: Bools) -> tuple[Ints, Ints]:
    """Return a sequence order that is invariant to ids, and the student index in that order."""
    assert pooled.students is not None
    students = np.unique(pooled.students, return_inverse=True)[1]
    label_multipliers = np.where(is_first, 3, 1).astype(np.uint64)
    student_hashes = np.zeros(students.max() + 1, np.uint64)
    np.add.at(student_hashes, students, pooled.compute_hashes() * label_multipliers)
    order = np.lexsort((is_first, students, student_hashes[students]))
    return order, np.cumsum(np.diff(students[order], prepend=-1) != 0) - 1


def _sum_by_group(pooled: RaggedSequences, threshold: float) -> tuple[Floats, Floats]:
    """Return the count and the sum of the values, each (sequences, groups).

    For the history groups, a value above `threshold` counts as a correct answer.
    """
    counts, totals = np.zeros((2, len(pooled), _GROUP_COUNT))
    for start in range(0, len(pooled), _SEQUENCE_BATCH_SIZE):
        rows = np.arange(start, min(start + _SEQUENCE_BATCH_SIZE, len(pooled)))
        sums = _sum_batch(pooled.take(rows), threshold)
        counts[rows, : sums.shape[1]] = sums[..., COUNT]
        totals[rows, : sums.shape[1]] = sums[..., EXPECTED]
    counts[:, _OVERALL] = counts[:, history.ATTEMPT].sum(axis=1)
    totals[:, _OVERALL] = totals[:, history.ATTEMPT].sum(axis=1)
    counts[:, _LOG_LENGTH], totals[:, _LOG_LENGTH] = 1, np.log(pooled.lengths)
    return counts, totals


def _sum_batch(batch: RaggedSequences, threshold: float) -> Floats:
    """Reuse the residual kernels, with a data set per sequence and the values as predictions.

    The EXPECTED column of the result then holds the sums of the values.
    """
    answers = (batch.values > threshold).astype(np.int8)
    data_set_offsets = np.arange(len(batch) + 1)
    sums, _ = history.sum_history_residuals(answers, batch.values, batch.offsets, data_set_offsets)
    sums = sums[:, :_HISTORY_GROUP_COUNT]
    if batch.items is None:
        return sums
    items = np.where(batch.items < MAX_REPORTED_ITEMS, batch.items, MISSING)
    ranked_items = np.arange(MAX_REPORTED_ITEMS)
    item_sums, _ = sum_item_residuals(answers, batch.values, items, batch.offsets, ranked_items)
    return np.hstack([sums, item_sums])
