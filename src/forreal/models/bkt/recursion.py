"""One step of the forward algorithm for BKT's two-state hidden Markov model.

Every model shares this recursion; features change only a step's emission and transition
probabilities. Functions that are annotated with `Float64x8` also accept scalars.

References
----------
Rabiner (1989), A tutorial on hidden Markov models and selected applications in speech recognition,
Proceedings of the IEEE 77(2).
"""

import math
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_inline
from forreal._utils.simd import Float64x8, load_vector, maximum, minimum, store_vector
from forreal.data.log import MISSING
from forreal.models.bkt.parameters import (
    FIRST_EFFECT,
    FORGET,
    ITEM_DIFFICULTY,
    ITEM_GUESS,
    ITEM_LEARN,
    ITEM_SLIP,
    KIND_STRIDE,
    MAX_POSITIONS,
    PAIR_LEARN,
    POSITION,
    PREVIOUS_ITEM_STRIDE,
    PRIOR_IF_RIGHT,
    PRIOR_IF_WRONG,
    ZERO,
)
from forreal.models.bkt.spec import Feature
from forreal.models.bkt.standard.box import GUESS, LEARN, SLIP

# Ability is integrated by quadrature on evenly spaced nodes, in standard deviations.
NODE_COUNT = 16
NODE_ABILITY = np.linspace(-3.5, 3.5, NODE_COUNT)
NODE_WEIGHT = np.exp(-(NODE_ABILITY**2) / 2) / np.exp(-(NODE_ABILITY**2) / 2).sum()
ABILITY_PRIOR = NODE_WEIGHT[None].copy()  # (1, NODE_COUNT): one prior for all students

# Prior, guess and slip are clipped this far from 0 and 1, so that no answer has probability 0.
EPSILON = 1e-10

# Kernels take features as plain integer masks.
HAS_ABILITY = Feature.ABILITY.value
HAS_SHIFT = (Feature.ITEM_DIFFICULTY | Feature.POSITION).value  # a shift of the emission logit
_HAS_ITEM_DIFFICULTY = Feature.ITEM_DIFFICULTY.value
_HAS_POSITION = Feature.POSITION.value
_HAS_ITEM_GUESS_SLIP = Feature.ITEM_GUESS_SLIP.value
_HAS_ITEM_LEARN = Feature.ITEM_LEARN.value
_HAS_PAIR_LEARN = Feature.PAIR_LEARN.value
_HAS_FIRST_ANSWER_PRIOR = Feature.FIRST_ANSWER_PRIOR.value

# See `rescale_state`. Between two calls the odds of the states can change by a factor of 1e130:
# RESCALE_INTERVAL steps with probabilities at EPSILON and an extreme ability.
RESCALE_INTERVAL = 8
_RESCALE_THRESHOLD = 1e-90
_UNDERFLOW_THRESHOLD = 1e-175
_SCALE_FACTOR = 1e25
_RESET_THRESHOLD = 1e-20

# Guess, slip, learn, forget, and the odds ratio that multiplies the odds of a correct answer.
StepParameters = tuple[Float64x8, Float64x8, Float64x8, Float64x8, Float64x8]
# Emission times transition probability: unknown to unknown, unknown to known, known to unknown,
# and known to known.
StepMatrix = tuple[Float64x8, Float64x8, Float64x8, Float64x8]


class ParameterIndices(NamedTuple):
    """The indices of one step's parameters in a skill's values."""

    guess: int
    slip: int
    learn: int
    difficulty: int
    position: int


@jit_inline
def search_key(keys: Ints, start: int, stop: int, key: int, default: int) -> int:
    """Return the index of a non-core `key` in one skill's `keys[start:stop]`, or `default`.

    This is a branchless binary search. The index is relative to `start`.
    """
    index, count = start + ZERO, stop - start - ZERO
    while count > 1:
        half = count >> 1
        # An unsigned index skips numba's check for negative indices.
        index += half if keys[np.uint64(index + half)] <= key else 0
        count -= half
    return index - start if keys[np.uint64(index)] == key else default


@jit_inline
def get_parameter_indices(
    keys: Ints, start: int, stop: int, features: int, position: int, item: int, previous_item: int
) -> ParameterIndices:
    """Look up one step's parameters in a skill's `keys[start:stop]`.

    An item or pair without its own value falls back to the skill's.
    """
    guess, slip, learn, difficulty, position_effect = GUESS, SLIP, LEARN, ZERO, ZERO
    if item != MISSING:
        if features & _HAS_ITEM_GUESS_SLIP:
            guess = search_key(keys, start, stop, ITEM_GUESS * KIND_STRIDE + item, GUESS)
            slip = search_key(keys, start, stop, ITEM_SLIP * KIND_STRIDE + item, SLIP)
        if features & _HAS_ITEM_LEARN:
            learn = search_key(keys, start, stop, ITEM_LEARN * KIND_STRIDE + item, LEARN)
        if features & _HAS_PAIR_LEARN and previous_item != MISSING:
            pair_key = PAIR_LEARN * KIND_STRIDE + previous_item * PREVIOUS_ITEM_STRIDE + item
            learn = search_key(keys, start, stop, pair_key, learn)
        if features & _HAS_ITEM_DIFFICULTY:
            difficulty = search_key(keys, start, stop, ITEM_DIFFICULTY * KIND_STRIDE + item, ZERO)
    if features & _HAS_POSITION:
        # A position past the skill's last position effect uses that last effect.
        position_effect = min(FIRST_EFFECT + min(position, MAX_POSITIONS - 1), stop - start - 1)
        while keys[np.uint64(start + position_effect)] >= (POSITION + 1) * KIND_STRIDE:
            position_effect -= 1
    if features & _HAS_FIRST_ANSWER_PRIOR and position == 0:
        learn = PRIOR_IF_WRONG
    return ParameterIndices(guess, slip, learn, difficulty, position_effect)


@jit_inline
def is_reset_step(indices: ParameterIndices) -> bool:
    """Return whether the next state depends only on the answer, as under `first-answer-prior`."""
    return indices.learn == PRIOR_IF_WRONG


@jit_inline
def get_learn_index(indices: ParameterIndices, answer: int) -> int:
    return PRIOR_IF_RIGHT if answer and indices.learn == PRIOR_IF_WRONG else indices.learn


@jit_inline
def clip_probability(probability: float) -> float:
    return min(max(probability, EPSILON), 1 - EPSILON)


@jit_inline
def get_step_parameters(
    values: Floats, start: int, features: int, indices: ParameterIndices, answer: int
) -> StepParameters:
    """Read one step's parameters from the skill whose values begin at `values[start]`."""
    learn = values[np.uint64(start + get_learn_index(indices, answer))]
    forget = 1 - learn if is_reset_step(indices) else values[np.uint64(start + FORGET)]
    odds_ratio = 1.0
    if features & HAS_SHIFT:
        odds_ratio = math.exp(values[start + indices.position] - values[start + indices.difficulty])
    guess, slip = values[np.uint64(start + indices.guess)], values[np.uint64(start + indices.slip)]
    return clip_probability(guess), clip_probability(slip), learn, forget, odds_ratio


@jit_inline
def apply_odds_ratio(
    p_correct: Float64x8, p_incorrect: Float64x8, odds_ratio: Float64x8
) -> tuple[Float64x8, Float64x8]:
    """Return `p_correct` and `p_incorrect` after multiplying their odds by `odds_ratio`."""
    normalizer = 1.0 / (p_correct * odds_ratio + p_incorrect)
    return p_correct * odds_ratio * normalizer, p_incorrect * normalizer


@jit_inline
def compute_emission_probabilities(
    guess: Float64x8, slip: Float64x8, odds_ratio: Float64x8
) -> tuple[Float64x8, Float64x8, Float64x8, Float64x8]:
    """Return P(correct) and P(incorrect) in the unknown state, then both in the known state."""
    unknown_emissions = apply_odds_ratio(guess, 1.0 - guess, odds_ratio)
    return unknown_emissions + apply_odds_ratio(1.0 - slip, slip, odds_ratio)


@jit_inline
def build_step_matrix(
    unknown_emission: Float64x8, known_emission: Float64x8, learn: Float64x8, forget: Float64x8
) -> StepMatrix:
    """Multiply each state's probability of the observed answer by its transition probabilities."""
    return (
        unknown_emission * (1.0 - learn),
        unknown_emission * learn,
        known_emission * forget,
        known_emission * (1.0 - forget),
    )


@jit_inline
def advance_state(
    unknown: Float64x8, known: Float64x8, matrix: StepMatrix
) -> tuple[Float64x8, Float64x8]:
    """Return the forward probabilities after one step, without normalizing them."""
    stay_unknown, to_known, to_unknown, stay_known = matrix
    return unknown * stay_unknown + known * to_unknown, unknown * to_known + known * stay_known


@jit_inline
def accumulate_vector(array: Floats, row: int, increment: Float64x8) -> None:
    """Add `increment` to one row of `array`, of shape (row_count, LANE_COUNT)."""
    store_vector(array, row, load_vector(array, row) + increment)


@jit_inline
def compute_underflow_margin(unknown: Float64x8, known: Float64x8) -> Float64x8:
    """Return a positive number in the lanes that need `rescale_state`, and 0 in the others."""
    return maximum(_RESCALE_THRESHOLD - minimum(unknown, known), 0.0)


@jit_inline
def rescale_state(
    unknown: float, known: float, scale_exponent: float
) -> tuple[float, float, float]:
    """Return the scaling factors of the two forward probabilities, and the new `scale_exponent`.

    The usual scaling normalizes their sum to 1. That is not enough here: a long run of one answer
    underflows the smaller probability, and a later run of the other can make it dominant. So the
    smaller is stored multiplied by `_SCALE_FACTOR ** abs(scale_exponent)`. Even then it is
    negligible beside the larger, so the result is exact. `scale_exponent` is positive if the
    unknown state is scaled, and negative if the known state is.
    """
    normalizer = 1.0 / (unknown + known)
    if scale_exponent == 0 and min(unknown, known) * normalizer >= _UNDERFLOW_THRESHOLD:
        return normalizer, normalizer, scale_exponent
    smaller = min(unknown, known) * normalizer
    sign = 1.0 if unknown < known else -1.0
    factor = 1.0
    if smaller > _RESET_THRESHOLD:
        # A transition from the other state now dominates the scaled probability.
        scale_exponent = 0.0
    while 0 < smaller * factor < _UNDERFLOW_THRESHOLD:
        factor, scale_exponent = factor * _SCALE_FACTOR, scale_exponent + sign
    while scale_exponent * sign > 0 and smaller * factor > _UNDERFLOW_THRESHOLD * _SCALE_FACTOR:
        factor, scale_exponent = factor / _SCALE_FACTOR, scale_exponent - sign
    if sign > 0:
        return normalizer * factor, normalizer, scale_exponent
    return normalizer, normalizer * factor, scale_exponent
