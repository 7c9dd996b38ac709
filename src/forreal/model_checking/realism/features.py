"""The classifier's features: summary statistics of one sequence of answers or log times."""

import math

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_internal
from forreal.data.ragged_sequences import RaggedSequences

NOT_IN_TRAINING = -1
MAX_ABSOLUTE_Z = 4.0  # values are winsorized, so that one outlier cannot dominate a class mean
LEADING_VALUE_COUNT = 6  # the first values of a sequence are features, as are the last two
FREQUENT_ITEM_COUNT = 12  # and so are the values on the most frequent items
_ITEM_PRIOR_COUNT = 5  # pseudo-observations that shrink an item's mean toward the overall mean

# The columns of the base features. The first _AVERAGED_COUNT are divided by the sequence length.
_AVERAGED_COUNT = 9
MEAN, MOMENT_2, MOMENT_3, MOMENT_4, SLOPE, LAG_1, LAG_2, HIGH_RUN, LOW_RUN = range(_AVERAGED_COUNT)
ITEM_COVARIANCE, LAST_VALUE, SECOND_LAST_VALUE, LEADING_VALUES = range(9, 13)
ITEM_VALUES = LEADING_VALUES + LEADING_VALUE_COUNT
BASE_FEATURE_COUNT = ITEM_VALUES + FREQUENT_ITEM_COUNT

_SUM, _COUNT = range(2)  # the columns of the table of item totals


def extract_features(
    sequences: RaggedSequences, training: RaggedSequences, training_indices: Ints
) -> Floats:
    """Return a row of features per sequence.

    Parameters
    ----------
    sequences
        The sequences to describe. Item codes must be frequency ranks, from 0.
    training
        The sequences that give the mean, the standard deviation and the item means.
    training_indices : (sequences,)
        The index in `training` of each sequence's student, or NOT_IN_TRAINING. That student is
        left out of the item means, as in leave-one-out target encoding.
    """
    center, scale = training.values.mean(), training.values.std() or 1.0

    def standardize_values(values: Floats) -> Floats:
        return np.asarray(((values - center) / scale).clip(-MAX_ABSOLUTE_Z, MAX_ABSOLUTE_Z))

    values = standardize_values(sequences.values)
    base = _compute_sequence_features(values, sequences.offsets)
    if sequences.items is not None and training.items is not None:
        _add_item_features(
            base,
            values,
            sequences.offsets,
            sequences.items,
            standardize_values(training.values),
            training.offsets,
            training.items,
            training_indices,
        )
    mean, slope, log_length = base[:, MEAN], base[:, SLOPE], np.log(sequences.lengths)
    # Polynomial terms let a linear classifier detect differences in variance and in stopping.
    polynomial_terms = [
        log_length,
        log_length**2,
        mean**2,
        mean**3,
        mean**4,
        slope**2,
        mean * slope,
        mean * log_length,
        mean**2 * log_length,
        base[:, LAST_VALUE] * log_length,
    ]
    return np.column_stack([base, *polynomial_terms])


@jit_cached
def _compute_sequence_features(values: Floats, offsets: Ints) -> Floats:
    """Return (sequences, BASE_FEATURE_COUNT) for `values` (values,), with the item columns at 0."""
    features = np.zeros((len(offsets) - 1, BASE_FEATURE_COUNT))
    for sequence in range(len(features)):
        row, start = features[sequence], offsets[sequence]
        length = offsets[sequence + 1] - start
        lag_1 = lag_2 = 0.0
        high_run = low_run = 0
        for step in range(length):
            value = values[start + step]
            square = value * value
            row[MEAN] += value
            row[MOMENT_2] += square
            row[MOMENT_3] += square * value
            row[MOMENT_4] += square * square
            row[SLOPE] += value * ((step + 0.5) / length - 0.5)
            row[LAG_1] += value * lag_1
            row[LAG_2] += value * lag_2
            high_run, low_run = (high_run + 1) * (value > 0), (low_run + 1) * (value <= 0)
            row[HIGH_RUN], row[LOW_RUN] = max(row[HIGH_RUN], high_run), max(row[LOW_RUN], low_run)
            if step < LEADING_VALUE_COUNT:
                row[LEADING_VALUES + step] = value
            lag_1, lag_2 = value, lag_1
        for column in range(_AVERAGED_COUNT):
            row[column] /= length
        row[LAST_VALUE], row[SECOND_LAST_VALUE] = lag_1, lag_2
    return features


@jit_cached
def _add_item_features(
    features: Floats,
    values: Floats,
    offsets: Ints,
    items: Ints,
    training_values: Floats,
    training_offsets: Ints,
    training_items: Ints,
    training_indices: Ints,
) -> None:
    """Fill ITEM_VALUES and ITEM_COVARIANCE in `features` (sequences, BASE_FEATURE_COUNT).

    `values` and `items` are (values,) and `offsets` is (sequences + 1,); likewise for training.
    """
    item_count = 0
    for item in training_items:
        item_count = max(item_count, item + 1)
    totals = np.zeros((item_count, 2))
    _update_item_totals(totals, training_values, training_items, 0, len(training_values), 1.0)
    for sequence in range(len(features)):
        row, student = features[sequence], training_indices[sequence]
        start = stop = 0
        if student != NOT_IN_TRAINING:
            start, stop = training_offsets[student], training_offsets[student + 1]
        _update_item_totals(totals, training_values, training_items, start, stop, -1.0)
        weight = 1 / math.sqrt(offsets[sequence + 1] - offsets[sequence])
        for index in range(offsets[sequence], offsets[sequence + 1]):
            item = items[index]
            if 0 <= item < item_count:
                item_mean = totals[item, _SUM] / (totals[item, _COUNT] + _ITEM_PRIOR_COUNT)
                row[ITEM_COVARIANCE] += (values[index] - row[MEAN]) * item_mean * weight
                if item < FREQUENT_ITEM_COUNT:
                    row[ITEM_VALUES + item] = values[index]
        _update_item_totals(totals, training_values, training_items, start, stop, 1.0)


@jit_internal
def _update_item_totals(
    totals: Floats, values: Floats, items: Ints, start: int, stop: int, sign: float
) -> None:
    """Add `values[start:stop]` to `totals` (items, 2), or remove them if `sign` is -1."""
    for index in range(start, stop):
        if items[index] >= 0:
            totals[items[index], _SUM] += sign * values[index]
            totals[items[index], _COUNT] += sign
