"""The map from the optimizer's unconstrained coordinates to a skill's parameter values.

A bounded value is `low + width * fraction`, so every point is feasible. For a core parameter,
`fraction = sin(coordinate) ** 2`, which can reach both bounds. For an item, the coordinate is an
offset on the logit of its parent's fraction. The parent is the core parameter, or for a pair its
item. Position and difficulty effects are unbounded, and equal their coordinates.

Offsets and unbounded effects have zero-mean normal priors, which give the L2 penalty.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_inline
from forreal.models.bkt.parameters import (
    ABILITY_SD,
    CORE_SIZE,
    FIRST_EFFECT,
    ITEM_GUESS,
    ITEM_LEARN,
    ITEM_SLIP,
    KIND_STRIDE,
    PAIR_LEARN,
    PREVIOUS_ITEM_STRIDE,
)
from forreal.models.bkt.recursion import EPSILON, clip_probability, search_key
from forreal.models.bkt.standard.box import GUESS, LEARN, SLIP, to_angle

_NO_INDEX = -1

# Indexed by a key's kind: the core parameter that it is an offset from, and its prior's sd.
_CORE_PARENT = np.array([_NO_INDEX, _NO_INDEX, GUESS, SLIP, LEARN, LEARN, _NO_INDEX])
_PRIOR_SD = np.array([math.inf, 1.0, 1.0, 1.0, 1.0, 0.5, 1.0])

_START_MARGIN = 0.03  # radians; the gradient in an angle is 0 at a bound, so no run starts there
_MAX_OFFSET = 8.0  # logits; a larger one is rounding error from a range of almost no width

# What `to_constrained` computes for one value, and backpropagation reuses.
TRANSFORM_CACHE = np.dtype(
    [
        ("value", np.float64),
        ("fraction", np.float64),
        ("d_value_d_fraction", np.float64),
        ("d_value_d_guess", np.float64),  # for a slip whose upper bound is 1 - guess
        ("d_fraction_d_coordinate", np.float64),
        ("d_fraction_d_parent", np.float64),  # with respect to the parent's fraction
    ],
    align=True,
)
TransformCache = Any  # an array of dtype TRANSFORM_CACHE, with one record per value


class ParameterTransform(NamedTuple):
    """Arrays of shape (value_count,). A value follows its parent, and a slip follows its guess."""

    keys: Ints
    parent_index: Ints  # or _NO_INDEX
    guess_index: Ints  # for a slip, the guess in the constraint guess + slip <= 1; or _NO_INDEX
    low: Floats  # -inf for an unbounded effect
    high: Floats
    precision: Floats  # of the coordinate's normal prior; 0 for the core


@jit_cached
def build_transform(keys: Ints, core_low: Floats, core_high: Floats) -> ParameterTransform:
    """Build the transform for a skill's `keys`. An item's bounds are those of its core parameter.

    `core_low` and `core_high` hold the bounds of at least the first FIRST_EFFECT values.
    """
    size = len(keys)
    parent_index, guess_index = np.empty(size, np.int64), np.empty(size, np.int64)
    low, high, precision = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        kind, item = keys[i] // KIND_STRIDE, keys[i] % PREVIOUS_ITEM_STRIDE
        parent = _CORE_PARENT[kind]
        guess = GUESS if i == SLIP else _NO_INDEX
        core_index = parent if kind else i
        if kind == ITEM_SLIP:
            guess = search_key(keys, 0, size, ITEM_GUESS * KIND_STRIDE + item, GUESS)
        elif kind == PAIR_LEARN:
            parent = search_key(keys, 0, size, ITEM_LEARN * KIND_STRIDE + item, LEARN)
        parent_index[i], guess_index[i], precision[i] = parent, guess, 1 / _PRIOR_SD[kind] ** 2
        low[i] = -math.inf if core_index == _NO_INDEX else core_low[core_index]
        high[i] = math.inf if core_index == _NO_INDEX else core_high[core_index]
        if core_index == GUESS:
            high[i] = max(min(high[i], 1 - core_low[SLIP]), low[i])
    return ParameterTransform(keys, parent_index, guess_index, low, high, precision)


@jit_inline
def to_constrained(transform: ParameterTransform, point: Floats, cache: TransformCache) -> None:
    """Fill `cache` (value_count,) with the values at the coordinates `point`, and derivatives."""
    for i in range(len(transform.keys)):
        low, high = transform.low[i], transform.high[i]
        value, fraction = point[i], 0.0
        d_value_d_fraction, d_value_d_guess = 1.0, 0.0
        d_fraction_d_coordinate, d_fraction_d_parent = 1.0, 0.0
        if low == high:
            value, d_value_d_fraction = low, 0.0
        elif low > -math.inf:
            fraction, d_fraction_d_coordinate, d_fraction_d_parent = _compute_fraction(
                point[i], transform.parent_index[i], cache
            )
            guess_index = transform.guess_index[i]
            guess = 0.0 if guess_index == _NO_INDEX else cache[guess_index].value
            width = _compute_width(transform, i, guess)
            value, d_value_d_fraction = low + width * fraction, width
            d_value_d_guess = -fraction if 1 - guess < high else 0.0
            if i == ABILITY_SD:
                # Interpolate the variance: as a function of the sd, the likelihood is flat at 0.
                value = math.sqrt(low * low + (high * high - low * low) * fraction)
                d_value_d_fraction = (high * high - low * low) / (2 * value + 1e-150)
        entry = cache[i]
        entry.value, entry.fraction = value, fraction
        entry.d_value_d_fraction, entry.d_value_d_guess = d_value_d_fraction, d_value_d_guess
        entry.d_fraction_d_coordinate = d_fraction_d_coordinate
        entry.d_fraction_d_parent = d_fraction_d_parent


@jit_inline
def _compute_width(transform: ParameterTransform, index: int, guess: float) -> float:
    high = transform.high[index]
    if transform.guess_index[index] != _NO_INDEX:
        high = min(high, 1 - guess)
    return float(max(high - transform.low[index], 0.0))


@jit_inline
def _compute_fraction(
    coordinate: float, parent_index: int, cache: TransformCache
) -> tuple[float, float, float]:
    """Return a value's fraction, and its derivatives in `coordinate` and in the parent's."""
    if parent_index == _NO_INDEX:
        sine, cosine = math.sin(coordinate), math.cos(coordinate)
        return sine * sine, 2 * sine * cosine, 0.0
    parent_fraction, odds_ratio = cache[parent_index].fraction, math.exp(coordinate)
    normalizer = 1 / (parent_fraction * odds_ratio + 1 - parent_fraction)
    fraction = parent_fraction * odds_ratio * normalizer
    return fraction, fraction * (1 - fraction), odds_ratio * normalizer * normalizer


@jit_inline
def backpropagate_gradient(
    transform: ParameterTransform, cache: TransformCache, gradient: Floats
) -> None:
    """Convert `gradient` in place: from the values to the fractions, then to the coordinates."""
    for i in range(len(transform.keys) - 1, -1, -1):
        if transform.guess_index[i] != _NO_INDEX:
            gradient[transform.guess_index[i]] += gradient[i] * cache[i].d_value_d_guess
        gradient[i] *= cache[i].d_value_d_fraction
    for i in range(len(transform.keys) - 1, -1, -1):
        if transform.parent_index[i] != _NO_INDEX:
            gradient[transform.parent_index[i]] += gradient[i] * cache[i].d_fraction_d_parent
        gradient[i] *= cache[i].d_fraction_d_coordinate


@jit_inline
def backpropagate_information(
    transform: ParameterTransform, cache: TransformCache, information: Floats
) -> None:
    """Convert the diagonal `information` in place, from the values' logits to the coordinates."""
    for i in range(len(transform.keys) - 1, -1, -1):
        if transform.parent_index[i] != _NO_INDEX:
            information[transform.parent_index[i]] += information[i]
        entry = cache[i]
        derivative = entry.d_value_d_fraction * entry.d_fraction_d_coordinate
        if i != ABILITY_SD and transform.low[i] > -math.inf:
            derivative /= max(entry.value * (1 - entry.value), EPSILON)
        information[i] *= derivative * derivative


@jit_inline
def count_effective_parameters(transform: ParameterTransform, information: Floats) -> float:
    """Return the effective degrees of freedom, given each coordinate's `information`.

    A free core parameter counts 1, and an effect counts information / (information + precision).
    The mean of each kind of effect is subtracted, since the core already accounts for it.
    """
    keys, count = transform.keys, 0.0
    for i in range(CORE_SIZE):
        count += transform.low[i] < transform.high[i]
    weight_sum = squared_weight_sum = 0.0
    for i in range(FIRST_EFFECT, len(keys)):
        weight = information[i] / (information[i] + transform.precision[i])
        weight_sum += weight
        squared_weight_sum += weight * weight
        is_last_of_kind = i + 1 == len(keys) or keys[i + 1] // KIND_STRIDE > keys[i] // KIND_STRIDE
        if is_last_of_kind:
            count += weight_sum - squared_weight_sum / (weight_sum + 1e-300)
            weight_sum = squared_weight_sum = 0.0
    return count


@jit_cached
def to_unconstrained(
    transform: ParameterTransform, cores: Floats, keys: Ints, values: Floats
) -> Floats:
    """Return coordinates of shape (point_count, value_count), for `cores` (point_count, 8).

    In every point, the effects keep the offsets that they have in `keys` and `values`, which may
    be those of a smaller model. An effect that is absent from `keys` gets the offset 0.
    """
    size = len(transform.keys)
    logits, points = np.empty(size), np.empty((len(cores), size))
    for i in range(size):
        parent, guess = transform.parent_index[i], transform.guess_index[i]
        source = i
        if i >= FIRST_EFFECT:
            source = search_key(keys, 0, len(keys), transform.keys[i], _NO_INDEX)
        parent_logit = 0.0 if parent == _NO_INDEX else logits[parent]
        if source == _NO_INDEX:
            logits[i] = parent_logit
        elif transform.low[i] == -math.inf:
            logits[i] = values[source]
        else:
            guess_source = GUESS
            if guess != _NO_INDEX:
                guess_source = search_key(keys, 0, len(keys), transform.keys[guess], GUESS)
            fraction = _to_fraction(transform, i, values[source], values[guess_source])
            fraction = clip_probability(fraction)
            logits[i] = math.log(fraction / (1 - fraction))
        for row in range(len(cores)):
            if i < CORE_SIZE:
                angle = to_angle(_to_fraction(transform, i, cores[row, i], cores[row, GUESS]))
                points[row, i] = min(max(angle, _START_MARGIN), math.pi / 2 - _START_MARGIN)
            else:
                points[row, i] = min(max(logits[i] - parent_logit, -_MAX_OFFSET), _MAX_OFFSET)
    return points


@jit_inline
def _to_fraction(transform: ParameterTransform, index: int, value: float, guess: float) -> float:
    low, width = transform.low[index], _compute_width(transform, index, guess)
    if index == ABILITY_SD:
        value, low, width = value * value, low * low, transform.high[index] ** 2 - low * low
    return float((value - low) / width) if width > 0 else 0.5
