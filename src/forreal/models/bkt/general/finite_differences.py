"""Directional derivatives of the gradient, the values and each student's log-likelihood."""

from typing import NamedTuple

import numpy as np

from forreal._utils import simd
from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_cached
from forreal.models.bkt.general.likelihood import (
    allocate_workspace,
    evaluate_likelihood,
    read_lane,
    write_lane,
)
from forreal.models.bkt.general.transform import (
    TRANSFORM_CACHE,
    ParameterTransform,
    backpropagate_gradient,
    to_constrained,
)
from forreal.models.bkt.general.unique_sequences import EncodedSequences
from forreal.models.bkt.parameters import ABILITY_SD

_DIFFERENCE_STEP = 1e-6


class DirectionalDerivatives(NamedTuple):
    """Derivatives along several directions in the unconstrained coordinates, one row each."""

    # (direction_count, value_count), of the negative log-likelihood.
    hessian_vector_products: Floats
    # (direction_count, value_count). The entry of `ability_sd` is that of its square, in which the
    # likelihood is regular at 0.
    values: Floats
    # (direction_count, unique_count), of one student's log-likelihood for each sequence.
    scores: Floats


@jit_cached
def compute_finite_differences(
    sequences: EncodedSequences,
    transform: ParameterTransform,
    features: int,
    center: Floats,
    directions: Floats,
) -> DirectionalDerivatives:
    """Take forward differences at `center` (value_count,) along each row of `directions`.

    The transform is linearized at `center`, so its own curvature near a bound is left out.
    """
    direction_count, value_count = len(directions), len(center)
    unique_count = len(sequences.student_counts)
    workspace = allocate_workspace(sequences, features, value_count)
    log_likelihoods = simd.allocate_aligned(1)
    batch_size = 1 if workspace.trellis.group_count > 1 else simd.LANE_COUNT
    point, cache = np.empty(value_count), np.empty(value_count, TRANSFORM_CACHE)

    # Evaluate each perturbed point, and the center last, so that `cache` is left at the center.
    center_row, row_count = direction_count, direction_count + 1
    gradients, values = np.empty((row_count, value_count)), np.empty((row_count, value_count))
    scores = np.empty((row_count, unique_count))
    for start in range(0, row_count, batch_size):
        stop = min(start + batch_size, row_count)
        for row in range(start, stop):
            for i in range(value_count):
                step = _DIFFERENCE_STEP * directions[row, i] if row < center_row else 0.0
                point[i] = center[i] + step
            to_constrained(transform, point, cache)
            write_lane(workspace.values, row - start, cache)
            for i in range(value_count):
                values[row, i] = cache[i].value
        evaluate_likelihood(sequences, workspace, log_likelihoods)
        for row in range(start, stop):
            read_lane(workspace.gradient, row - start, gradients[row])
            read_lane(workspace.sequence_log_likelihoods, row - start, scores[row])

    # Replace each row by its difference quotient. Ability is differenced as a variance.
    for row in range(direction_count):
        ability_sd, center_ability_sd = values[row, ABILITY_SD], values[center_row, ABILITY_SD]
        if ability_sd > 0:
            gradients[row, ABILITY_SD] *= center_ability_sd / ability_sd
        for i in range(value_count):
            gradients[row, i] = (gradients[center_row, i] - gradients[row, i]) / _DIFFERENCE_STEP
            values[row, i] = (values[row, i] - values[center_row, i]) / _DIFFERENCE_STEP
        values[row, ABILITY_SD] *= ability_sd + center_ability_sd
        backpropagate_gradient(transform, cache, gradients[row])
        for sequence in range(unique_count):
            difference = scores[row, sequence] - scores[center_row, sequence]
            scores[row, sequence] = difference / _DIFFERENCE_STEP
    return DirectionalDerivatives(gradients[:center_row], values[:center_row], scores[:center_row])
