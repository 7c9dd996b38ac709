"""The compiled statistics and the classifier, against reference implementations."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from forreal.data.ragged import compute_offsets
from forreal.data.ragged_sequences import RaggedSequences, recode_by_frequency
from forreal.model_checking.answers import history_residuals as history
from forreal.model_checking.answers.item_residuals import sum_item_residuals
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import Group, GroupKind
from forreal.model_checking.realism.classifier import LinearDiscriminant, compute_score_auc
from forreal.model_checking.residuals import CORRELATION_VARIANCE_OFFSET, COUNT, VARIANCE_OFFSET
from forreal.reporting.text.check import describe_cause
from forreal.reporting.text.check_groups import describe_group, format_group_label

RNG = np.random.default_rng(0)
OFFSETS = compute_offsets(np.append(RNG.integers(1, 30, 59), 250))
PREDICTIONS = RNG.uniform(0.05, 0.95, OFFSETS[-1])
ANSWERS = (RNG.random(OFFSETS[-1]) < 0.6).astype(np.int8)
SEQUENCES = list(
    zip(np.split(ANSWERS, OFFSETS[1:-1]), np.split(PREDICTIONS, OFFSETS[1:-1]), strict=True)
)
DATA_SET_OFFSETS = np.array([0, 20, 60])

# The phrase of a group, and the condition on the earlier answers that it describes.
GROUP_PREDICATES = {
    "At attempt 3": lambda past: len(past) == 2,
    "At attempts 17 to 24": lambda past: 17 <= len(past) + 1 <= 24,
    "From attempt 201 on": lambda past: len(past) >= 200,
    "After two right answers": lambda past: past[-2:] == [1, 1],
    "After a wrong and then a right answer": lambda past: past[-2:] == [0, 1],
    "With no right answer so far": lambda past: len(past) >= 3 and not any(past),
    "With every answer right so far": lambda past: len(past) >= 3 and all(past),
    "With about half their answers right so far": (
        lambda past: len(past) >= 3 and len(past) < 3 * sum(past) < 2 * len(past)
    ),
    "After a wrong first answer": lambda past: past == [0],
    "After starting right-right-wrong": lambda past: past == [1, 1, 0],
}


@pytest.mark.parametrize("phrase", GROUP_PREDICATES)
def test_history_group_sums_match_their_description(phrase):
    sums, _ = history.sum_history_residuals(ANSWERS, PREDICTIONS, OFFSETS, DATA_SET_OFFSETS)
    rows = [
        [1, answers[step], predictions[step], predictions[step] * (1 - predictions[step])]
        for answers, predictions in SEQUENCES[20:]
        for step in range(len(answers))
        if GROUP_PREDICATES[phrase](answers[:step].tolist())
    ]
    group_index = list(map(describe_group, history.GROUPS)).index(phrase)
    assert sums[1, group_index] == pytest.approx(np.sum(rows, axis=0))


def test_mean_residual_correlation_matches_reference():
    _, z_scores = history.sum_history_residuals(ANSWERS, PREDICTIONS, OFFSETS, DATA_SET_OFFSETS)
    score, variance = 0, CORRELATION_VARIANCE_OFFSET
    for answers, predictions in SEQUENCES[:20]:
        residuals, variances = answers - predictions, predictions * (1 - predictions)
        for step in range(len(answers)):
            weight = residuals[:step].sum() / (variances[:step].sum() + 2)
            score += weight * residuals[step]
            variance += weight**2 * variances[step]
    assert z_scores[0, history.MEAN_CORRELATION] == pytest.approx(score / np.sqrt(variance))


def test_item_correlation_matches_sum_over_pairs():
    items = np.random.default_rng(1).integers(-1, 30, len(ANSWERS)).astype(np.int32)
    _, ranked_items = recode_by_frequency(items)
    sums, z_scores = sum_item_residuals(ANSWERS, PREDICTIONS, items, OFFSETS[[0, -1]], ranked_items)
    residuals, variances = ANSWERS - PREDICTIONS, PREDICTIONS * (1 - PREDICTIONS)
    rows_by_item = defaultdict(list)
    for row, item in enumerate(items):
        rows_by_item[item].append(row)
    score, variance = 0, CORRELATION_VARIANCE_OFFSET
    for item in ranked_items:
        weight = 2 / (variances[rows_by_item[item]].sum() + VARIANCE_OFFSET)
        for first, second in combinations(rows_by_item[item], 2):
            score += weight * residuals[first] * residuals[second]
            variance += weight**2 * variances[first] * variances[second]
    degrees_of_freedom = variance / 2
    expected = (np.cbrt(1 + score / degrees_of_freedom) - 1) * np.sqrt(4.5 * degrees_of_freedom)
    assert z_scores[0] == pytest.approx(expected)
    assert sums[0, 0, COUNT] == np.bincount(items[items >= 0]).max()


def test_auc_matches_scikit_learn_with_ties():
    scores, labels = PREDICTIONS.round(1), ANSWERS == 1
    expected = roc_auc_score(labels, scores)
    assert compute_score_auc(scores[labels], scores[~labels]) == pytest.approx(expected)


def test_discriminant_detects_mean_shift_but_not_noise():
    rng = np.random.default_rng(2)
    features, labels, folds = rng.normal(size=(600, 80)), rng.random(600) < 0.5, np.arange(600) % 5

    def compute_auc():
        return LinearDiscriminant.from_features(features, folds, 300).compute_aucs(labels[None])[0]

    assert compute_auc() < 0.56
    features[:, 0] += 2 * labels  # the Bayes-optimal AUC is 0.92
    assert 0.85 < compute_auc() < 0.94


def test_sequence_hashes_are_invariant_to_item_codes_and_order():
    items = np.random.default_rng(3).integers(9, size=len(ANSWERS))
    sequences, order = RaggedSequences(ANSWERS.astype(float), OFFSETS, items), np.arange(60)[::-1]
    recoded = RaggedSequences(sequences.values, OFFSETS, 100 - items).take(order)
    assert np.array_equal(recoded.compute_hashes(), sequences.compute_hashes()[order])
    assert len(set(sequences.compute_hashes())) > 55


def test_every_cause_and_group_kind_has_text():
    assert len({describe_cause(cause) for cause in Cause}) == len(Cause)
    for kind in GroupKind:
        group = Group(kind, level=1, bounds=(1, 2), answers=(0, 1), item="a")
        assert describe_group(group)
        assert format_group_label(group)
