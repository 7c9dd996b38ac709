"""Diagnostic flags on a skill's estimates, computed in the same way for every model."""

from itertools import compress

import numpy as np

from forreal._utils.arrays import Bools, Floats
from forreal.data.sequences import AnswerSequences
from forreal.models.bkt.estimates import get_core_indices
from forreal.models.bkt.parameters import PackedParameters
from forreal.models.bkt.spec import CORE, BktSpec, Feature
from forreal.models.bkt.standard.box import BOUND_TOLERANCE, GUESS, LEARN, SLIP
from forreal.models.estimates import find_thin_skills

FLAG_NAMES = ("thin", "no-learning", "two-optima", "boundary")

# Local optima within this many nats are tied. It is half the 95% quantile of chi-squared(1).
TIE_MARGIN = 1.92

_REQUIRED_FEATURES = np.array(list(CORE.values()), np.int64)
# These features can account for learning even where the skill's `learn` is 0.
_LEARNING_FEATURES = int(Feature.ITEM_LEARN | Feature.PAIR_LEARN | Feature.POSITION)


def compute_flags(
    sequences: AnswerSequences,
    spec: BktSpec,
    parameters: PackedParameters,
    intervals: Floats,
    has_second_optimum: Bools,
) -> list[tuple[str, ...]]:
    """Return the names of each skill's flags.

    `intervals` has shape (value_count, 2), parallel to `parameters.values`. `has_second_optimum`
    has shape (skill_count,), and marks skills with a distinct local optimum within TIE_MARGIN.
    """
    core_indices = get_core_indices(parameters)
    values, low, high = parameters.values[core_indices], np.array(spec.low), np.array(spec.high)
    is_in_model = parameters.features[:, None] & _REQUIRED_FEATURES == _REQUIRED_FEATURES
    is_free = is_in_model & (low < high)

    has_no_learning = (
        is_free[:, LEARN]
        & (parameters.features & _LEARNING_FEATURES == 0)
        & (intervals[core_indices[:, LEARN], 0] < BOUND_TOLERANCE)
    )
    is_on_bound = is_free & (np.minimum(values - low, high - values) < BOUND_TOLERANCE)
    is_on_constraint = values[:, GUESS] + values[:, SLIP] > 1 - BOUND_TOLERANCE

    # Insufficient data fit almost any parameters, which makes the middle two flags redundant.
    is_thin = find_thin_skills(sequences)
    masks = np.column_stack(
        [
            is_thin,
            has_no_learning & ~is_thin,
            has_second_optimum & ~is_thin,
            is_on_bound.any(axis=1) | is_on_constraint,
        ]
    )
    return [tuple(compress(FLAG_NAMES, mask)) for mask in masks.tolist()]
