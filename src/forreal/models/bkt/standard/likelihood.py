"""The log-likelihood of standard BKT and its gradient, for eight parameter sets at once.

This is the forward algorithm for a hidden Markov model, reduced to one number. Without forgetting,
the hidden path that never learns has a closed-form probability. The odds x of all other paths
against it obey the affine recursion `x' = intercept + slope * x` over any block of answers, and a
sequence's likelihood is that path's probability times `1 + x`. The odds are scaled at every node,
as a mantissa and a binary exponent, so sequences of any length neither underflow nor overflow.

The backward pass is reverse-mode differentiation of the forward pass. The prefix `d_` marks an
adjoint: the derivative of the log-likelihood with respect to the named quantity.
"""

import math
from typing import NamedTuple

from forreal._utils import simd
from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_inline, jit_internal
from forreal._utils.simd import Float64x8, load_vector, store_vector
from forreal.models.bkt.recursion import accumulate_vector
from forreal.models.bkt.standard.box import GUESS, LEARN, PRIOR, SLIP
from forreal.models.bkt.standard.prefix_tree import EMPTY_BLOCK, ROOT, PrefixTree

_EPSILON = 1e-12  # probabilities are clipped this far from 0 and 1, except that learn may be 0
_MIN_EXPONENT = -500.0  # odds below 2**-500 are negligible beside 1
_LN_2 = math.log(2)

# The fields of a block and of a node. Each field is one SIMD vector, and the fields are
# interleaved in one array so that those of a block or node are adjacent in memory.
_INTERCEPT, _SLOPE, _D_INTERCEPT, _D_SLOPE, _BLOCK_SIZE = range(5)
_ODDS, _EXPONENT, _D_ODDS, _NODE_SIZE = range(4)


class Workspace(NamedTuple):
    """The inputs, outputs and scratch memory of both passes. Each column is one SIMD lane."""

    parameters: Floats  # (4, LANE_COUNT), input
    log_likelihood: Floats  # (1, LANE_COUNT), output of the forward pass
    gradient: Floats  # (4, LANE_COUNT), output of the backward pass
    log1p_odds: Floats  # (terminal_count, LANE_COUNT), output of the forward pass: log(1 + x)
    blocks: Floats  # (block_count * _BLOCK_SIZE, LANE_COUNT)
    nodes: Floats  # (node_count * _NODE_SIZE, LANE_COUNT)


@jit_internal
def allocate_workspace(tree: PrefixTree) -> Workspace:
    blocks_start = 9 + len(tree.terminal_node)
    nodes_start = blocks_start + _BLOCK_SIZE * tree.block_count
    rows = simd.allocate_aligned(nodes_start + _NODE_SIZE * len(tree.parent))
    return Workspace(
        parameters=rows[:4],
        log_likelihood=rows[4:5],
        gradient=rows[5:9],
        log1p_odds=rows[9:blocks_start],
        blocks=rows[blocks_start:nodes_start],
        nodes=rows[nodes_start:],
    )


@jit_inline
def run_forward_pass(tree: PrefixTree, workspace: Workspace) -> None:
    """Compute `workspace.log_likelihood` and `workspace.log1p_odds` at `workspace.parameters`."""
    blocks, nodes = workspace.blocks, workspace.nodes
    prior, learn, guess, slip = _load_parameters(workspace.parameters)
    not_learn = 1.0 - learn
    incorrect_slope, correct_slope = _compute_step_slopes(guess, slip, not_learn)
    learn_odds = learn / not_learn

    # Tabulate each block's affine map by extending a shorter block with one answer.
    store_vector(blocks, _BLOCK_SIZE * EMPTY_BLOCK + _INTERCEPT, 0.0)
    store_vector(blocks, _BLOCK_SIZE * EMPTY_BLOCK + _SLOPE, 1.0)
    for block in range(EMPTY_BLOCK, tree.block_count // 2):
        row = _BLOCK_SIZE * block
        incorrect_row, correct_row = 2 * row, 2 * row + _BLOCK_SIZE
        intercept, slope = load_vector(blocks, row + _INTERCEPT), load_vector(blocks, row + _SLOPE)
        store_vector(blocks, incorrect_row + _INTERCEPT, intercept * incorrect_slope + learn_odds)
        store_vector(blocks, incorrect_row + _SLOPE, slope * incorrect_slope)
        store_vector(blocks, correct_row + _INTERCEPT, intercept * correct_slope + learn_odds)
        store_vector(blocks, correct_row + _SLOPE, slope * correct_slope)

    # Propagate the odds from the root to every node.
    store_vector(nodes, ROOT + _ODDS, prior / (1.0 - prior))
    store_vector(nodes, ROOT + _EXPONENT, 0.0)
    store_vector(nodes, ROOT + _D_ODDS, 0.0)
    parents, edge_blocks = tree.parent, tree.block
    for node in range(1, len(parents)):
        odds, exponent, _ = _normalize_odds(nodes, parents[node])
        row = _BLOCK_SIZE * edge_blocks[node]
        odds = (
            load_vector(blocks, row + _INTERCEPT) * _compute_scaled_one(exponent)
            + load_vector(blocks, row + _SLOPE) * odds
        )
        store_vector(nodes, _NODE_SIZE * node + _ODDS, odds)
        store_vector(nodes, _NODE_SIZE * node + _EXPONENT, exponent)
        store_vector(nodes, _NODE_SIZE * node + _D_ODDS, 0.0)

    # Start from the paths that never learn, and add log(1 + x) for each student.
    log_likelihood = (
        tree.student_count * simd.log(1.0 - prior)
        + tree.correct_count * simd.log(guess * not_learn)
        + tree.incorrect_count * simd.log((1.0 - guess) * not_learn)
    )
    for terminal in range(len(tree.terminal_node)):
        row = _NODE_SIZE * tree.terminal_node[terminal]
        student_count = tree.terminal_student_count[terminal]
        exponent = load_vector(nodes, row + _EXPONENT)
        one_plus_odds = load_vector(nodes, row + _ODDS) + _compute_scaled_one(exponent)
        log1p_odds = simd.log(one_plus_odds) + simd.maximum(exponent, _MIN_EXPONENT) * _LN_2
        store_vector(workspace.log1p_odds, terminal, log1p_odds)
        store_vector(nodes, row + _D_ODDS, student_count / one_plus_odds)
        log_likelihood += student_count * log1p_odds
    store_vector(workspace.log_likelihood, 0, log_likelihood)


@jit_inline
def run_backward_pass(tree: PrefixTree, workspace: Workspace) -> None:
    """Compute `workspace.gradient`. It must directly follow `run_forward_pass`."""
    blocks, nodes = workspace.blocks, workspace.nodes
    for block in range(tree.block_count):
        store_vector(blocks, _BLOCK_SIZE * block + _D_INTERCEPT, 0.0)
        store_vector(blocks, _BLOCK_SIZE * block + _D_SLOPE, 0.0)

    # Propagate the adjoints from each node to its edge's block and to its parent.
    parents, edge_blocks = tree.parent, tree.block
    for node in range(len(parents) - 1, ROOT, -1):
        odds, exponent, scaling_factor = _normalize_odds(nodes, parents[node])
        d_odds = load_vector(nodes, _NODE_SIZE * node + _D_ODDS)
        row, parent_row = _BLOCK_SIZE * edge_blocks[node], _NODE_SIZE * parents[node]
        accumulate_vector(blocks, row + _D_INTERCEPT, d_odds * _compute_scaled_one(exponent))
        accumulate_vector(blocks, row + _D_SLOPE, d_odds * odds)
        d_parent_odds = d_odds * load_vector(blocks, row + _SLOPE) * scaling_factor
        accumulate_vector(nodes, parent_row + _D_ODDS, d_parent_odds)

    # Propagate them from longer blocks to shorter ones, and to the one-answer maps.
    prior, learn, guess, slip = _load_parameters(workspace.parameters)
    not_learn = 1.0 - learn
    incorrect_slope, correct_slope = _compute_step_slopes(guess, slip, not_learn)
    d_incorrect_slope = d_correct_slope = d_learn_odds = simd.broadcast(0.0)
    for block in range(tree.block_count // 2 - 1, EMPTY_BLOCK - 1, -1):
        row = _BLOCK_SIZE * block
        incorrect_row, correct_row = 2 * row, 2 * row + _BLOCK_SIZE
        for field, d_field in ((_INTERCEPT, _D_INTERCEPT), (_SLOPE, _D_SLOPE)):
            d_incorrect = load_vector(blocks, incorrect_row + d_field)
            d_correct = load_vector(blocks, correct_row + d_field)
            d_incorrect_slope += d_incorrect * load_vector(blocks, row + field)
            d_correct_slope += d_correct * load_vector(blocks, row + field)
            d_prefix = d_incorrect * incorrect_slope + d_correct * correct_slope
            accumulate_vector(blocks, row + d_field, d_prefix)
        d_incorrect_intercept = load_vector(blocks, incorrect_row + _D_INTERCEPT)
        d_learn_odds += d_incorrect_intercept + load_vector(blocks, correct_row + _D_INTERCEPT)

    # The expected counts of incorrect and correct answers in each hidden state.
    known_incorrect = d_incorrect_slope * incorrect_slope
    known_correct = d_correct_slope * correct_slope
    unknown_incorrect = tree.incorrect_count - known_incorrect
    unknown_correct = tree.correct_count - known_correct

    d_root_odds = load_vector(nodes, ROOT + _D_ODDS)
    d_prior = (d_root_odds / (1.0 - prior) - tree.student_count) / (1.0 - prior)
    d_learn = (d_learn_odds / not_learn - unknown_incorrect - unknown_correct) / not_learn
    d_guess = unknown_correct / guess - unknown_incorrect / (1.0 - guess)
    d_slip = known_incorrect / slip - known_correct / (1.0 - slip)
    store_vector(workspace.gradient, PRIOR, d_prior)
    store_vector(workspace.gradient, LEARN, d_learn)
    store_vector(workspace.gradient, GUESS, d_guess)
    store_vector(workspace.gradient, SLIP, d_slip)


@jit_inline
def _clip_probability(probability: Float64x8) -> Float64x8:
    return simd.minimum(simd.maximum(probability, _EPSILON), 1 - _EPSILON)


@jit_inline
def _load_parameters(parameters: Floats) -> tuple[Float64x8, Float64x8, Float64x8, Float64x8]:
    return (
        _clip_probability(load_vector(parameters, PRIOR)),
        simd.minimum(load_vector(parameters, LEARN), 1 - _EPSILON),
        _clip_probability(load_vector(parameters, GUESS)),
        _clip_probability(load_vector(parameters, SLIP)),
    )


@jit_inline
def _compute_step_slopes(
    guess: Float64x8, slip: Float64x8, not_learn: Float64x8
) -> tuple[Float64x8, Float64x8]:
    """Return the slopes of the recursion for one incorrect and for one correct answer."""
    return slip / ((1.0 - guess) * not_learn), (1.0 - slip) / (guess * not_learn)


@jit_inline
def _compute_scaled_one(exponent: Float64x8) -> Float64x8:
    """Return the number 1 in units of 2**exponent."""
    clipped = simd.minimum(simd.maximum(exponent, _MIN_EXPONENT), 1023.0)
    return simd.compute_power_of_two(0.0 - clipped)


@jit_inline
def _normalize_odds(nodes: Floats, node: int) -> tuple[Float64x8, Float64x8, Float64x8]:
    """Return a node's odds as a mantissa in [1, 2) and an exponent, and the scaling factor."""
    odds = load_vector(nodes, _NODE_SIZE * node + _ODDS)
    shift = simd.extract_exponent(odds)
    scaling_factor = simd.compute_power_of_two(0.0 - shift)
    exponent = load_vector(nodes, _NODE_SIZE * node + _EXPONENT) + shift
    return odds * scaling_factor, exponent, scaling_factor
