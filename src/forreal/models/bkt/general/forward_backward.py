"""The scaled forward-backward algorithm, over sequences that share prefixes.

Alpha is the forward probability of a state. Beta is the backward probability, divided by the
sequence's likelihood and summed over all students who share the prefix; it is the derivative of
the log-likelihood with respect to alpha.

Without ability, the eight SIMD lanes hold eight parameter sets, and there is one lane group. With
ability, two lane groups hold the 8 low and the 8 high quadrature nodes of one parameter set.

References
----------
Rabiner (1989), A tutorial on hidden Markov models and selected applications in speech recognition,
Proceedings of the IEEE 77(2): sections III.A (forward-backward) and V.A (scaling).
"""

import math
from typing import NamedTuple

import numpy as np

from forreal._utils import simd
from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_inline, jit_internal
from forreal._utils.simd import LANE_COUNT, Float64x8, broadcast, load_vector, store_vector
from forreal.models.bkt.general.unique_sequences import EncodedSequences
from forreal.models.bkt.recursion import (
    RESCALE_INTERVAL,
    StepMatrix,
    accumulate_vector,
    advance_state,
    compute_underflow_margin,
    rescale_state,
)

# Each field below is one SIMD vector. They are interleaved in one array, so that the fields of one
# entry are adjacent in memory.
MATRIX_SIZE = 4
_ALPHA_UNKNOWN, _ALPHA_KNOWN, _BETA_UNKNOWN, _BETA_KNOWN, _COLUMN_SIZE = range(5)
_UNKNOWN_FACTOR, _KNOWN_FACTOR, _SCALE_EXPONENT, _LOG_SCALE, _CHECKPOINT_SIZE = range(5)


class Trellis(NamedTuple):
    """The memory of both passes. A checkpoint is every RESCALE_INTERVAL-th step.

    The float arrays have LANE_COUNT columns. Their rows are the flattened shapes noted here.
    """

    group_count: int
    matrices: Floats  # (type_count, group_count, MATRIX_SIZE), input: each type's StepMatrix
    matrix_gradients: Floats  # same shape, accumulated: the gradient in the matrix entries
    columns: Floats  # (max_length + 1, group_count, _COLUMN_SIZE): alpha and beta at each step
    current_steps: Ints  # (max_length,): the step types of the current sequence
    checkpoints: Floats  # (checkpoint_count, group_count, _CHECKPOINT_SIZE): the scaling factors
    is_scaled: Bools  # (checkpoint_count, group_count), flattened
    scratch: Floats  # (1,)


@jit_internal
def allocate_trellis(sequences: EncodedSequences, group_count: int) -> Trellis:
    matrix_row_count = len(sequences.step_types) * group_count * MATRIX_SIZE
    checkpoint_count = (sequences.max_length // RESCALE_INTERVAL + 1) * group_count
    is_scaled = np.empty(checkpoint_count, np.bool_)
    for group in range(group_count):
        is_scaled[group] = False
    return Trellis(
        group_count,
        simd.allocate_aligned(matrix_row_count),
        simd.allocate_aligned(matrix_row_count),
        simd.allocate_aligned((sequences.max_length + 1) * group_count * _COLUMN_SIZE),
        np.empty(sequences.max_length, np.int32),
        simd.allocate_aligned(checkpoint_count * _CHECKPOINT_SIZE),
        is_scaled,
        simd.allocate_aligned(1),
    )


@jit_inline
def run_forward_backward(
    sequences: EncodedSequences,
    trellis: Trellis,
    prior: Float64x8,
    sequence_log_likelihoods: Floats,
) -> Float64x8:
    """Return the total log-likelihood, and add its gradient to `trellis.matrix_gradients`.

    Fills `sequence_log_likelihoods` (unique_count, LANE_COUNT) with that of one student each.
    """
    group_count = trellis.group_count
    for group in range(group_count):
        _initialize_column(trellis.columns, group * _COLUMN_SIZE, 1.0 - prior, prior)
    total, step_offset = broadcast(0.0), 0
    for sequence in range(len(sequences.lengths)):
        start, length = sequences.prefix_lengths[sequence], sequences.lengths[sequence]
        student_count = sequences.student_counts[sequence]
        for step in range(start, length):
            # An unsigned index skips numba's check for negative indices.
            step_type = sequences.steps[np.uint64(step_offset + step - start)]
            trellis.current_steps[np.uint64(step)] = step_type
        step_offset += length - start
        for group in range(group_count):
            _run_forward_pass(trellis, group_count, group, start, length)

        if group_count == 1:
            scaled_likelihood, log_scale = _get_scaled_likelihood(trellis, 0, length)
            log_likelihood = simd.log(scaled_likelihood) + log_scale
            low_beta = high_beta = 1.0 / scaled_likelihood
        else:
            prior_row = min(sequence, len(sequences.ability_priors) - 1)
            log_likelihood, low_beta, high_beta = _integrate_ability(
                trellis, length, sequences.ability_priors, prior_row
            )
        store_vector(sequence_log_likelihoods, sequence, log_likelihood)
        total += log_likelihood * student_count

        # The prefix that the next sequence shares is traversed backward later, with it.
        stop = sequences.prefix_lengths[sequence + 1]
        for group in range(group_count):
            final_beta = (high_beta if group else low_beta) * student_count
            _run_backward_pass(trellis, group_count, group, length, stop, final_beta)
    return total


@jit_inline
def load_matrix(array: Floats, row: int) -> StepMatrix:
    """Return the four consecutive vectors of `array` that begin at `row`."""
    return (
        load_vector(array, row),
        load_vector(array, row + 1),
        load_vector(array, row + 2),
        load_vector(array, row + 3),
    )


@jit_inline
def load_initial_column(
    trellis: Trellis, group: int
) -> tuple[Float64x8, Float64x8, Float64x8, Float64x8]:
    """Return alpha of the unknown and known states before the first step, then beta of both."""
    return load_matrix(trellis.columns, group * _COLUMN_SIZE)


@jit_inline
def _initialize_column(
    columns: Floats, row: int, alpha_unknown: Float64x8, alpha_known: Float64x8
) -> None:
    store_vector(columns, row + _ALPHA_UNKNOWN, alpha_unknown)
    store_vector(columns, row + _ALPHA_KNOWN, alpha_known)
    store_vector(columns, row + _BETA_UNKNOWN, 0.0)
    store_vector(columns, row + _BETA_KNOWN, 0.0)


@jit_inline
def _run_forward_pass(
    trellis: Trellis, group_count: int, group: int, start: int, stop: int
) -> None:
    """Compute alpha after the steps `start + 1` to `stop` of the current sequence."""
    columns = trellis.columns
    row = (start * group_count + group) * _COLUMN_SIZE
    alpha_unknown = load_vector(columns, row + _ALPHA_UNKNOWN)
    alpha_known = load_vector(columns, row + _ALPHA_KNOWN)
    for step in range(start + 1, stop + 1):
        step_type = trellis.current_steps[np.uint64(step - 1)]
        matrix = load_matrix(trellis.matrices, (step_type * group_count + group) * MATRIX_SIZE)
        alpha_unknown, alpha_known = advance_state(alpha_unknown, alpha_known, matrix)
        if step % RESCALE_INTERVAL == 0:
            checkpoint = step // RESCALE_INTERVAL * group_count + group
            alpha_unknown, alpha_known = _rescale_alpha(
                trellis, checkpoint, alpha_unknown, alpha_known
            )
        row += group_count * _COLUMN_SIZE
        _initialize_column(columns, row, alpha_unknown, alpha_known)


@jit_inline
def _rescale_alpha(
    trellis: Trellis, checkpoint: int, alpha_unknown: Float64x8, alpha_known: Float64x8
) -> tuple[Float64x8, Float64x8]:
    """Return the scaled alphas, and store their scaling factors for the backward pass.

    Scaling begins only once an alpha nears underflow, so short sequences pay only for that test.
    """
    checkpoints, previous = trellis.checkpoints, checkpoint - trellis.group_count
    trellis.is_scaled[checkpoint] = (
        trellis.is_scaled[previous]
        or simd.reduce_sum(compute_underflow_margin(alpha_unknown, alpha_known)) > 0
    )
    if not trellis.is_scaled[checkpoint]:
        return alpha_unknown, alpha_known

    log_scale, scale_exponent = simd.log(alpha_unknown + alpha_known), broadcast(0.0)
    if trellis.is_scaled[previous]:
        log_scale += load_vector(checkpoints, previous * _CHECKPOINT_SIZE + _LOG_SCALE)
        scale_exponent = load_vector(checkpoints, previous * _CHECKPOINT_SIZE + _SCALE_EXPONENT)
    row = checkpoint * _CHECKPOINT_SIZE
    unknown_row, known_row = row + _UNKNOWN_FACTOR, row + _KNOWN_FACTOR
    exponent_row = row + _SCALE_EXPONENT
    store_vector(checkpoints, row + _LOG_SCALE, log_scale)
    # `rescale_state` is scalar, so its inputs go through the rows that receive its outputs.
    store_vector(checkpoints, unknown_row, alpha_unknown)
    store_vector(checkpoints, known_row, alpha_known)
    store_vector(checkpoints, exponent_row, scale_exponent)
    for lane in range(LANE_COUNT):
        unknown_factor, known_factor, exponent = rescale_state(
            checkpoints[unknown_row, lane],
            checkpoints[known_row, lane],
            checkpoints[exponent_row, lane],
        )
        checkpoints[unknown_row, lane], checkpoints[known_row, lane] = unknown_factor, known_factor
        checkpoints[exponent_row, lane] = exponent
    return (
        alpha_unknown * load_vector(checkpoints, unknown_row),
        alpha_known * load_vector(checkpoints, known_row),
    )


@jit_inline
def _run_backward_pass(
    trellis: Trellis, group_count: int, group: int, length: int, stop: int, final_beta: Float64x8
) -> None:
    """Propagate beta from step `length` back to `stop`, and accumulate the matrix gradients."""
    columns, checkpoints, gradients = trellis.columns, trellis.checkpoints, trellis.matrix_gradients
    row = (length * group_count + group) * _COLUMN_SIZE
    beta_unknown = load_vector(columns, row + _BETA_UNKNOWN) + final_beta
    beta_known = load_vector(columns, row + _BETA_KNOWN) + final_beta
    for step in range(length, stop, -1):
        checkpoint = step // RESCALE_INTERVAL * group_count + group
        if trellis.is_scaled[np.uint64(checkpoint)] and step % RESCALE_INTERVAL == 0:
            beta_unknown *= load_vector(
                checkpoints, checkpoint * _CHECKPOINT_SIZE + _UNKNOWN_FACTOR
            )
            beta_known *= load_vector(checkpoints, checkpoint * _CHECKPOINT_SIZE + _KNOWN_FACTOR)
        row -= group_count * _COLUMN_SIZE
        alpha_unknown = load_vector(columns, row + _ALPHA_UNKNOWN)
        alpha_known = load_vector(columns, row + _ALPHA_KNOWN)
        matrix_row = (
            trellis.current_steps[np.uint64(step - 1)] * group_count + group
        ) * MATRIX_SIZE
        accumulate_vector(gradients, matrix_row, alpha_unknown * beta_unknown)
        accumulate_vector(gradients, matrix_row + 1, alpha_unknown * beta_known)
        accumulate_vector(gradients, matrix_row + 2, alpha_known * beta_unknown)
        accumulate_vector(gradients, matrix_row + 3, alpha_known * beta_known)
        # The stored betas are those of earlier sequences that branch off at this step.
        stay_unknown, to_known, to_unknown, stay_known = load_matrix(trellis.matrices, matrix_row)
        stored_unknown = load_vector(columns, row + _BETA_UNKNOWN)
        stored_known = load_vector(columns, row + _BETA_KNOWN)
        beta_unknown, beta_known = (
            stored_unknown + stay_unknown * beta_unknown + to_known * beta_known,
            stored_known + to_unknown * beta_unknown + stay_known * beta_known,
        )
    store_vector(columns, row + _BETA_UNKNOWN, beta_unknown)
    store_vector(columns, row + _BETA_KNOWN, beta_known)


@jit_inline
def _get_scaled_likelihood(
    trellis: Trellis, group: int, length: int
) -> tuple[Float64x8, Float64x8]:
    """Return the current sequence's likelihood as `scaled_likelihood * exp(log_scale)`."""
    row = (length * trellis.group_count + group) * _COLUMN_SIZE
    checkpoint = length // RESCALE_INTERVAL * trellis.group_count + group
    log_scale = broadcast(0.0)
    if trellis.is_scaled[np.uint64(checkpoint)]:
        log_scale = load_vector(trellis.checkpoints, checkpoint * _CHECKPOINT_SIZE + _LOG_SCALE)
    alpha_unknown = load_vector(trellis.columns, row + _ALPHA_UNKNOWN)
    return alpha_unknown + load_vector(trellis.columns, row + _ALPHA_KNOWN), log_scale


@jit_inline
def _integrate_ability(
    trellis: Trellis, length: int, ability_priors: Floats, prior_row: int
) -> tuple[Float64x8, Float64x8, Float64x8]:
    """Return the current sequence's marginal log-likelihood, and each lane group's final beta."""
    low_likelihood, low_log_scale = _get_scaled_likelihood(trellis, 0, length)
    high_likelihood, high_log_scale = _get_scaled_likelihood(trellis, 1, length)
    high_weights = load_vector(ability_priors, 2 * prior_row + 1)
    low_weights = load_vector(ability_priors, 2 * prior_row)
    max_log_scale, checkpoint = 0.0, length // RESCALE_INTERVAL * 2
    if trellis.is_scaled[checkpoint] or trellis.is_scaled[checkpoint + 1]:
        # Log-sum-exp over the nodes, whose scales differ.
        store_vector(trellis.scratch, 0, simd.maximum(low_log_scale, high_log_scale))
        max_log_scale = -math.inf
        for lane in range(LANE_COUNT):
            max_log_scale = max(max_log_scale, trellis.scratch[0, lane])
        low_weights *= simd.exp(low_log_scale - max_log_scale)
        high_weights *= simd.exp(high_log_scale - max_log_scale)
    marginal = simd.reduce_sum(low_likelihood * low_weights + high_likelihood * high_weights)
    log_likelihood = simd.log(broadcast(marginal)) + max_log_scale
    return log_likelihood, low_weights * (1 / marginal), high_weights * (1 / marginal)
