"""The log-likelihood of any BKT model, with its gradient and diagonal information.

One evaluation builds the step matrix of each step type, runs forward-backward, and backpropagates
from the matrices to the parameter values. The prefix `d_` marks the derivative of the
log-likelihood with respect to the named quantity.
"""

from typing import NamedTuple

from forreal._utils import simd
from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_cached, jit_cached_no_alloc, jit_inline
from forreal._utils.simd import LANE_COUNT, Float64x8, broadcast, load_vector, store_vector
from forreal.models.bkt.general.forward_backward import (
    MATRIX_SIZE,
    Trellis,
    allocate_trellis,
    load_initial_column,
    load_matrix,
    run_forward_backward,
)
from forreal.models.bkt.general.transform import TransformCache
from forreal.models.bkt.general.unique_sequences import EncodedSequences, StepType
from forreal.models.bkt.parameters import ABILITY_SD, FORGET, ZERO
from forreal.models.bkt.recursion import (
    EPSILON,
    HAS_ABILITY,
    NODE_ABILITY,
    NODE_COUNT,
    StepParameters,
    accumulate_vector,
    build_step_matrix,
    compute_emission_probabilities,
)
from forreal.models.bkt.standard.box import PRIOR


class Workspace(NamedTuple):
    """The inputs, outputs and scratch memory of `evaluate_likelihood`. Each column is one lane.

    Without ability, the lanes hold eight parameter sets. With it, all must hold the same set.
    """

    values: Floats  # (value_count, LANE_COUNT), input
    gradient: Floats  # (value_count, LANE_COUNT), output
    # Output, same shape: the expected complete-data information on each value's logit.
    information: Floats
    sequence_log_likelihoods: Floats  # (unique_count, LANE_COUNT), output: of one student each
    node_abilities: Floats  # (group_count, LANE_COUNT): the quadrature nodes; 0 without ability
    node_odds_ratios: Floats  # (group_count, LANE_COUNT): exp(ability_sd * node_abilities)
    trellis: Trellis


@jit_cached
def allocate_workspace(sequences: EncodedSequences, features: int, value_count: int) -> Workspace:
    group_count = NODE_COUNT // LANE_COUNT if features & HAS_ABILITY else 1
    node_abilities = simd.allocate_aligned(group_count)
    for group in range(group_count):
        for lane in range(LANE_COUNT):
            node_abilities[group, lane] = NODE_ABILITY[group * LANE_COUNT + lane] * (
                group_count > 1
            )
    return Workspace(
        simd.allocate_aligned(value_count),
        simd.allocate_aligned(value_count),
        simd.allocate_aligned(value_count),
        simd.allocate_aligned(len(sequences.lengths)),
        node_abilities,
        simd.allocate_aligned(group_count),
        allocate_trellis(sequences, group_count),
    )


@jit_cached_no_alloc
def evaluate_likelihood(
    sequences: EncodedSequences, workspace: Workspace, log_likelihoods: Floats
) -> None:
    """Fill `log_likelihoods` (1, LANE_COUNT) and the outputs of `workspace`, at its `values`."""
    _build_matrices(sequences.step_types, workspace)
    prior = _load_probability(workspace.values, PRIOR)
    total = run_forward_backward(
        sequences, workspace.trellis, prior, workspace.sequence_log_likelihoods
    )
    store_vector(log_likelihoods, 0, total)
    _backpropagate_matrices(sequences.step_types, workspace)


@jit_inline
def write_lane(values: Floats, lane: int, cache: TransformCache) -> None:
    """Copy the values in `cache` to one lane of `values`, of shape (value_count, LANE_COUNT).

    Lane 0 is broadcast to all lanes, so that unused lanes hold valid parameters.
    """
    for i in range(len(values)):
        if lane == 0:
            store_vector(values, i, cache[i].value)
        else:
            values[i, lane] = cache[i].value


@jit_inline
def read_lane(source: Floats, lane: int, target: Floats) -> None:
    """Copy one lane of `source`, of shape (row_count, LANE_COUNT), to `target[:row_count]`."""
    for i in range(len(source)):
        target[i] = source[i, lane]


@jit_inline
def _load_probability(values: Floats, index: int) -> Float64x8:
    return simd.minimum(simd.maximum(load_vector(values, index), EPSILON), 1 - EPSILON)


@jit_inline
def _load_step_parameters(values: Floats, step_type: StepType) -> StepParameters:
    learn = load_vector(values, step_type.learn_index)
    forget = 1.0 - learn if step_type.is_reset else load_vector(values, FORGET)
    odds_ratio = broadcast(1.0)
    if step_type.position_index != ZERO or step_type.difficulty_index != ZERO:
        position_effect = load_vector(values, step_type.position_index)
        odds_ratio = simd.exp(position_effect - load_vector(values, step_type.difficulty_index))
    guess = _load_probability(values, step_type.guess_index)
    return guess, _load_probability(values, step_type.slip_index), learn, forget, odds_ratio


@jit_inline
def _build_matrices(step_types: StepType, workspace: Workspace) -> None:
    """Compute the step matrix of each type and lane group, and zero its gradient."""
    trellis, ability_sd = workspace.trellis, load_vector(workspace.values, ABILITY_SD)
    for group in range(trellis.group_count):
        ability = ability_sd * load_vector(workspace.node_abilities, group)
        store_vector(workspace.node_odds_ratios, group, simd.exp(ability))
    for type_index in range(len(step_types)):
        step_type = step_types[type_index]
        guess, slip, learn, forget, odds_ratio = _load_step_parameters(workspace.values, step_type)
        for group in range(trellis.group_count):
            node_odds_ratio = odds_ratio * load_vector(workspace.node_odds_ratios, group)
            p_guess, p_no_guess, p_no_slip, p_slip = compute_emission_probabilities(
                guess, slip, node_odds_ratio
            )
            unknown_emission, known_emission = (
                (p_guess, p_no_slip) if step_type.answer else (p_no_guess, p_slip)
            )
            matrix = build_step_matrix(unknown_emission, known_emission, learn, forget)
            row = (type_index * trellis.group_count + group) * MATRIX_SIZE
            for entry in range(MATRIX_SIZE):
                store_vector(trellis.matrices, row + entry, matrix[entry])
                store_vector(trellis.matrix_gradients, row + entry, 0.0)


@jit_inline
def _backpropagate_matrices(step_types: StepType, workspace: Workspace) -> None:
    """Compute `workspace.gradient` and `workspace.information` from the trellis."""
    gradient, information, trellis = workspace.gradient, workspace.information, workspace.trellis
    for i in range(len(gradient)):
        store_vector(gradient, i, 0.0)
        store_vector(information, i, 0.0)
    for group in range(trellis.group_count):
        alpha_unknown, alpha_known, beta_unknown, beta_known = load_initial_column(trellis, group)
        student_count = alpha_unknown * beta_unknown + alpha_known * beta_known
        accumulate_vector(gradient, PRIOR, beta_known - beta_unknown)
        accumulate_vector(information, PRIOR, student_count * alpha_unknown * alpha_known)
    for type_index in range(len(step_types)):
        _backpropagate_step_type(step_types[type_index], type_index, workspace)
    if trellis.group_count > 1:  # sum over the quadrature nodes
        for i in range(len(gradient)):
            store_vector(gradient, i, simd.reduce_sum(load_vector(gradient, i)))
            store_vector(information, i, simd.reduce_sum(load_vector(information, i)))


@jit_inline
def _backpropagate_step_type(step_type: StepType, type_index: int, workspace: Workspace) -> None:
    """Add one step type's contribution to the gradient and information of its parameters."""
    gradient, information, trellis = workspace.gradient, workspace.information, workspace.trellis
    guess, slip, learn, forget, odds_ratio = _load_step_parameters(workspace.values, step_type)
    sign = 2.0 * step_type.answer - 1.0
    # The two logits are those of a correct answer in the unknown and in the known state.
    d_unknown_logit = d_known_logit = d_learn = d_forget = broadcast(0.0)
    unknown_count = known_count = unknown_information = known_information = broadcast(0.0)
    for group in range(trellis.group_count):
        node_odds_ratio = odds_ratio * load_vector(workspace.node_odds_ratios, group)
        p_guess, p_no_guess, p_no_slip, p_slip = compute_emission_probabilities(
            guess, slip, node_odds_ratio
        )
        unknown_emission, known_emission = (
            (p_guess, p_no_slip) if sign > 0 else (p_no_guess, p_slip)
        )
        d_stay_unknown, d_to_known, d_to_unknown, d_stay_known = load_matrix(
            trellis.matrix_gradients, (type_index * trellis.group_count + group) * MATRIX_SIZE
        )
        d_learn += unknown_emission * (d_to_known - d_stay_unknown)
        d_forget += known_emission * (d_to_unknown - d_stay_known)
        d_unknown_emission = d_stay_unknown + learn * (d_to_known - d_stay_unknown)
        d_known_emission = d_stay_known + forget * (d_to_unknown - d_stay_known)

        # An emission probability's derivative in its logit is sign * p * (1 - p).
        unknown_term = d_unknown_emission * p_guess * p_no_guess
        known_term = d_known_emission * p_no_slip * p_slip
        d_unknown_logit += unknown_term * sign
        d_known_logit += known_term * sign
        # The expected number of steps of this type in each state, and their information.
        unknown_count += d_unknown_emission * unknown_emission
        known_count += d_known_emission * known_emission
        unknown_information += unknown_term * unknown_emission
        known_information += known_term * known_emission

        node_information = unknown_term * unknown_emission + known_term * known_emission
        ability = load_vector(workspace.node_abilities, group)
        accumulate_vector(gradient, ABILITY_SD, ability * sign * (unknown_term + known_term))
        accumulate_vector(information, ABILITY_SD, ability * ability * node_information)

    accumulate_vector(gradient, step_type.guess_index, d_unknown_logit / (guess * (1.0 - guess)))
    accumulate_vector(gradient, step_type.slip_index, d_known_logit / (slip * (slip - 1.0)))
    accumulate_vector(gradient, step_type.position_index, d_unknown_logit + d_known_logit)
    accumulate_vector(gradient, step_type.difficulty_index, 0.0 - d_unknown_logit - d_known_logit)
    shift_information = unknown_information + known_information
    accumulate_vector(information, step_type.guess_index, unknown_information)
    accumulate_vector(information, step_type.slip_index, known_information)
    accumulate_vector(information, step_type.position_index, shift_information)
    accumulate_vector(information, step_type.difficulty_index, shift_information)
    if step_type.is_reset:  # forget is 1 - learn, so both states inform learn
        d_learn, unknown_count = d_learn - d_forget, unknown_count + known_count
    else:
        accumulate_vector(gradient, FORGET, d_forget)
        accumulate_vector(information, FORGET, known_count * forget * (1.0 - forget))
    accumulate_vector(gradient, step_type.learn_index, d_learn)
    accumulate_vector(information, step_type.learn_index, unknown_count * learn * (1.0 - learn))
