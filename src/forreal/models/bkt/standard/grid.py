"""One skill's log-likelihood at every point of a four-dimensional grid.

A sequence's likelihood is linear in the prior, so forward passes at two priors give it at all.
"""

from functools import partial

import numpy as np

from forreal._utils import parallel, simd
from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_internal
from forreal._utils.simd import LANE_COUNT, Float64x8, load_vector, store_vector
from forreal.data.sequences import AnswerSequences
from forreal.models.bkt.standard.box import LEARN, PARAMETER_COUNT, PRIOR
from forreal.models.bkt.standard.likelihood import allocate_workspace, run_forward_pass
from forreal.models.bkt.standard.prefix_tree import PrefixTree, build_prefix_tree

_TASK_COUNT = 4
_SECOND_PRIOR, _REFERENCE_PRIOR = 0.25, 0.5
# Each factor is between the smallest prior and 2, so a product of this many cannot underflow.
_FACTORS_PER_LOG = 64
_MAX_MULTIPLIED_COUNT = 6  # up to this exponent, repeated multiplication is cheaper than a log


def compute_grid_log_likelihood(sequences: AnswerSequences, values: Floats) -> Floats:
    """Return the log-likelihood on a grid whose axes are prior, learn, guess and slip.

    Every axis takes `values`, of shape (n,), all strictly between 0 and 1. The result has shape
    (n, n, n, n).
    """
    answers, offsets, _ = sequences.get_arrays()
    values = np.array(values, np.float64)
    points = np.stack(np.meshgrid(values, values, values, indexing="ij"), axis=-1).reshape(-1, 3)
    evaluate_chunk = partial(_evaluate_chunk, answers, offsets, values)
    chunks = parallel.parallel_map(evaluate_chunk, np.array_split(points, _TASK_COUNT))
    return np.concatenate(chunks, axis=1).reshape((len(values),) * PARAMETER_COUNT)


def _evaluate_chunk(answers: Ints, offsets: Ints, priors: Floats, points: Floats) -> Floats:
    # An array from a remote worker may be read-only, which would compile a second signature.
    return _evaluate_grid(answers, offsets, priors, np.array(points))


@jit_cached
def _evaluate_grid(answers: Ints, offsets: Ints, priors: Floats, points: Floats) -> Floats:
    """Return the log-likelihoods, of shape (prior_count, point_count).

    `points` has shape (point_count, 3), and holds learn, guess and slip.
    """
    tree = build_prefix_tree(answers, offsets)
    workspace = allocate_workspace(tree)
    point_count, terminal_count = len(points), len(tree.terminal_node)
    # The derivative in the prior of each sequence's likelihood, relative to _REFERENCE_PRIOR's.
    slopes = simd.allocate_aligned(terminal_count)
    lane_results = simd.allocate_aligned(1)
    never_known_ratio = (1 - _SECOND_PRIOR) / (1 - _REFERENCE_PRIOR)
    log_likelihoods = np.empty((len(priors), point_count))
    for start in range(0, point_count, LANE_COUNT):
        for lane in range(LANE_COUNT):
            for i in range(3):
                workspace.parameters[LEARN + i, lane] = points[
                    min(start + lane, point_count - 1), i
                ]

        store_vector(workspace.parameters, PRIOR, _SECOND_PRIOR)
        run_forward_pass(tree, workspace)
        for terminal in range(terminal_count):
            store_vector(slopes, terminal, load_vector(workspace.log1p_odds, terminal))
        store_vector(workspace.parameters, PRIOR, _REFERENCE_PRIOR)
        run_forward_pass(tree, workspace)
        for terminal in range(terminal_count):
            log_ratio = load_vector(slopes, terminal) - load_vector(workspace.log1p_odds, terminal)
            ratio = never_known_ratio * simd.exp(log_ratio)
            store_vector(slopes, terminal, (ratio - 1.0) * (1 / (_SECOND_PRIOR - _REFERENCE_PRIOR)))

        for prior_index in range(len(priors)):
            change = _sum_log_ratios(tree, slopes, priors[prior_index] - _REFERENCE_PRIOR)
            store_vector(lane_results, 0, load_vector(workspace.log_likelihood, 0) + change)
            for lane in range(min(LANE_COUNT, point_count - start)):
                log_likelihoods[prior_index, start + lane] = lane_results[0, lane]
    return log_likelihoods


@jit_internal
def _sum_log_ratios(tree: PrefixTree, slopes: Floats, prior_shift: float) -> Float64x8:
    """Return the sum over students of log(1 + prior_shift * slope).

    `slopes` has shape (terminal_count, LANE_COUNT).
    """
    total, product, factor_count = simd.broadcast(0.0), simd.broadcast(1.0), 0
    for terminal in range(len(slopes)):
        factor = 1.0 + prior_shift * load_vector(slopes, terminal)
        student_count = tree.terminal_student_count[terminal]
        if student_count > _MAX_MULTIPLIED_COUNT:
            total += student_count * simd.log(factor)
            continue
        for _ in range(int(student_count)):
            product *= factor
        factor_count += int(student_count)
        if factor_count >= _FACTORS_PER_LOG:
            total, product, factor_count = total + simd.log(product), simd.broadcast(1.0), 0
    return total + simd.log(product)
