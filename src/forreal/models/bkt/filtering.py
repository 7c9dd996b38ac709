"""One step of the forward filter of BKT's hidden Markov model (Rabiner, 1989).

With ability, the filter runs at each quadrature node, and the nodes are mixed by the posterior of
the student's ability.
"""

import math

import numpy as np

from forreal._utils import simd
from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_inline
from forreal._utils.simd import LANE_COUNT, broadcast, load_vector, reduce_sum, store_vector
from forreal.data.ids import MISSING
from forreal.models.bkt.parameters import ABILITY_SD, PackedParameters
from forreal.models.bkt.recursion import (
    HAS_ABILITY,
    NODE_ABILITY,
    NODE_COUNT,
    NODE_WEIGHT,
    StepParameters,
    advance_state,
    build_step_matrix,
    clip_probability,
    compute_emission_probabilities,
    compute_underflow_margin,
    get_parameter_indices,
    get_step_parameters,
    rescale_state,
)
from forreal.models.bkt.standard.box import PRIOR

# The filter state of one student and skill is one float vector, so that a live update passes one
# array and SIMD can load it. After a header row come the node fields, each with a value for every
# ability node. A model without ability has one node.
ANSWER_COUNT, LAST_ITEM, HEADER_SIZE = 0, 1, LANE_COUNT
P_UNKNOWN, P_KNOWN, SCALE_EXPONENT, ODDS_RATIO, NODE_FIELD_COUNT = range(5)
MAX_STATE_SIZE = HEADER_SIZE + NODE_FIELD_COUNT * NODE_COUNT

_VECTORS_PER_FIELD = NODE_COUNT // LANE_COUNT
_MIN_NODE_WEIGHT = 1e-250  # prevents underflow, so that later answers can raise any node again
_MIN_LEARN = 0.002  # below it, practice in effect does not teach the skill


def compute_practice_left(p_known: Floats, learn: Floats) -> Floats:
    """Return the expected number of answers until the skill is known; NaN if it is not learnt."""
    return np.divide(1 - p_known, np.where(learn < _MIN_LEARN, np.nan, learn))


def get_node_fields(state: Floats) -> Floats:
    """Return a view of `state` with shape (NODE_FIELD_COUNT, nodes)."""
    return state[HEADER_SIZE:].reshape(NODE_FIELD_COUNT, -1)


@jit_inline
def count_nodes(features: int) -> int:
    return NODE_COUNT if features & HAS_ABILITY else 1


@jit_inline
def initialize_state(parameters: PackedParameters, skill: int, state: Floats) -> None:
    start, node_count = parameters.offsets[skill], count_nodes(parameters.features[skill])
    prior = clip_probability(parameters.values[start + PRIOR])
    state[ANSWER_COUNT], state[LAST_ITEM] = 0, MISSING
    for index in range(HEADER_SIZE, HEADER_SIZE + node_count):
        state[index + P_UNKNOWN * node_count] = 1 - prior
        state[index + P_KNOWN * node_count] = prior
        state[index + SCALE_EXPONENT * node_count] = 0.0
        state[index + ODDS_RATIO * node_count] = 1.0
    for vector in range(node_count // LANE_COUNT):
        ability = load_vector(NODE_ABILITY, vector) * parameters.values[start + ABILITY_SD]
        store_vector(state, _get_row(ODDS_RATIO, vector), simd.exp(ability))


@jit_inline
def initialize_ability_posterior(ability_posterior: Floats) -> None:
    for vector in range(_VECTORS_PER_FIELD):
        store_vector(ability_posterior, vector, load_vector(NODE_WEIGHT, vector))


@jit_inline
def compute_mastery(features: int, state: Floats, ability_posterior: Floats) -> float:
    """Return P(known), averaged over `ability_posterior`, of shape (NODE_COUNT,)."""
    if not features & HAS_ABILITY:
        return float(state[HEADER_SIZE + P_KNOWN])
    p_known = broadcast(0.0)
    for vector in range(_VECTORS_PER_FIELD):
        weight = load_vector(ability_posterior, vector)
        p_known += weight * load_vector(state, _get_row(P_KNOWN, vector))
    return min(reduce_sum(p_known), 1.0)


@jit_inline
def update_state(
    parameters: PackedParameters,
    skill: int,
    state: Floats,
    ability_posterior: Floats,
    node_likelihoods: Floats,
    item: int,
    answer: int,
) -> tuple[float, float]:
    """Predict an answer and, unless it is MISSING, condition `state` on it.

    Returns P(right), and P(known) given the answer and before the transition. With ability,
    `node_likelihoods`, of shape (NODE_COUNT,), is multiplied by the answer's likelihood.
    """
    start, stop = parameters.offsets[skill], parameters.offsets[skill + 1]
    features = parameters.features[skill]
    position, previous_item = int(state[ANSWER_COUNT]), int(state[LAST_ITEM])
    indices = get_parameter_indices(
        parameters.keys, start, stop, features, position, item, previous_item
    )
    step = get_step_parameters(parameters.values, start, features, indices, answer)
    if features & HAS_ABILITY:
        p_correct, p_known = _update_all_nodes(
            state, ability_posterior, node_likelihoods, step, answer
        )
    else:
        p_correct, p_known = _update_single_node(state, step, answer)
    if answer != MISSING:
        state[ANSWER_COUNT], state[LAST_ITEM] = position + 1, item
    return clip_probability(p_correct), p_known


@jit_inline
def update_ability_posterior(
    ability_posterior: Floats, node_likelihoods: Floats, skill_count: int
) -> None:
    """Apply Bayes' rule for one attempt, and reset `node_likelihoods` to 1.

    An attempt with `skill_count` skills counts once, through the geometric mean of its likelihoods.
    """
    normalizer = broadcast(0.0)
    for vector in range(_VECTORS_PER_FIELD):
        likelihood = load_vector(node_likelihoods, vector)
        if skill_count > 1:
            likelihood = simd.exp(simd.log(simd.maximum(likelihood, 1e-300)) / skill_count)
        store_vector(ability_posterior, vector, load_vector(ability_posterior, vector) * likelihood)
        store_vector(node_likelihoods, vector, 1.0)
        normalizer += load_vector(ability_posterior, vector)
    scale = 1 / reduce_sum(normalizer)
    for vector in range(_VECTORS_PER_FIELD):
        weight = load_vector(ability_posterior, vector) * scale
        store_vector(ability_posterior, vector, simd.maximum(weight, _MIN_NODE_WEIGHT))


@jit_inline
def _get_row(field: int, vector: int) -> int:
    return 1 + field * _VECTORS_PER_FIELD + vector


@jit_inline
def _store_normalized(
    state: Floats, node: int, node_count: int, unknown: float, known: float
) -> None:
    index = HEADER_SIZE + node
    exponent = state[index + SCALE_EXPONENT * node_count]
    unknown_scale, known_scale, exponent = rescale_state(unknown, known, exponent)
    state[index + P_UNKNOWN * node_count] = unknown * unknown_scale
    state[index + P_KNOWN * node_count] = known * known_scale
    state[index + SCALE_EXPONENT * node_count] = exponent


@jit_inline
def _update_single_node(state: Floats, step: StepParameters, answer: int) -> tuple[float, float]:
    guess, slip, learn, forget, odds_ratio = step
    unknown, known = state[HEADER_SIZE + P_UNKNOWN], state[HEADER_SIZE + P_KNOWN]
    unknown_right, unknown_wrong, known_right, known_wrong = guess, 1 - guess, 1 - slip, slip
    if odds_ratio != 1:
        unknown_right, unknown_wrong, known_right, known_wrong = compute_emission_probabilities(
            guess, slip, odds_ratio
        )
    p_correct = unknown * unknown_right + known * known_right
    if answer == MISSING:
        return p_correct, math.nan
    if_unknown, if_known = (unknown_right, known_right) if answer else (unknown_wrong, known_wrong)
    next_state = advance_state(
        unknown, known, build_step_matrix(if_unknown, if_known, learn, forget)
    )
    _store_normalized(state, 0, 1, *next_state)
    return p_correct, known * if_known / (unknown * if_unknown + known * if_known)


@jit_inline
def _update_all_nodes(
    state: Floats,
    ability_posterior: Floats,
    node_likelihoods: Floats,
    step: StepParameters,
    answer: int,
) -> tuple[float, float]:
    guess, slip, learn, forget, odds_ratio = step
    p_correct = p_answer = p_known_and_answer = needs_rescaling = broadcast(0.0)
    for vector in range(_VECTORS_PER_FIELD):
        unknown = load_vector(state, _get_row(P_UNKNOWN, vector))
        known = load_vector(state, _get_row(P_KNOWN, vector))
        weight = load_vector(ability_posterior, vector)
        node_odds_ratio = load_vector(state, _get_row(ODDS_RATIO, vector)) * odds_ratio
        unknown_right, unknown_wrong, known_right, known_wrong = compute_emission_probabilities(
            broadcast(guess), broadcast(slip), node_odds_ratio
        )
        p_correct += weight * (unknown * unknown_right + known * known_right)
        if answer == MISSING:
            continue
        if_unknown, if_known = (
            (unknown_right, known_right) if answer else (unknown_wrong, known_wrong)
        )
        likelihood = unknown * if_unknown + known * if_known
        p_answer += weight * likelihood
        p_known_and_answer += weight * known * if_known
        store_vector(node_likelihoods, vector, load_vector(node_likelihoods, vector) * likelihood)
        matrix = build_step_matrix(if_unknown, if_known, broadcast(learn), broadcast(forget))
        unknown, known = advance_state(unknown, known, matrix)
        scale, exponent = 1.0 / likelihood, load_vector(state, _get_row(SCALE_EXPONENT, vector))
        store_vector(state, _get_row(P_UNKNOWN, vector), unknown * scale)
        store_vector(state, _get_row(P_KNOWN, vector), known * scale)
        needs_rescaling += exponent * exponent + compute_underflow_margin(unknown, known)
    if reduce_sum(needs_rescaling) > 0:
        for node in range(NODE_COUNT):
            node_unknown = state[HEADER_SIZE + node + P_UNKNOWN * NODE_COUNT]
            node_known = state[HEADER_SIZE + node + P_KNOWN * NODE_COUNT]
            _store_normalized(state, node, NODE_COUNT, node_unknown, node_known)
    return reduce_sum(p_correct), reduce_sum(p_known_and_answer) / reduce_sum(p_answer)
