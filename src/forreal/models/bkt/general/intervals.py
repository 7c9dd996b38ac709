"""95% Wald intervals, from the Hessian at the optimum and the delta method.

Each variance is the larger of the model-based one and the sandwich estimate, clustered by student.
The latter widens the interval where students differ more than the model allows.

References
----------
Liang and Zeger (1986), Longitudinal data analysis using generalized linear models,
Biometrika 73(1).
"""

import math

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_inline, jit_internal
from forreal.models.bkt.general.finite_differences import (
    DirectionalDerivatives,
    compute_finite_differences,
)
from forreal.models.bkt.general.fitter import CandidateModel, SkillFitter
from forreal.models.bkt.general.transform import ParameterTransform, to_unconstrained
from forreal.models.bkt.general.unique_sequences import EncodedSequences
from forreal.models.bkt.parameters import (
    ABILITY_SD,
    CORE_SIZE,
    FIRST_EFFECT,
    ITEM_DIFFICULTY,
    KIND_STRIDE,
    POSITION,
)
from forreal.models.bkt.standard.box import GUESS, SLIP
from forreal.stats.intervals import Z_95

# Past either limit, the full Hessian is not formed, and only the core gets intervals.
MAX_VALUE_COUNT = 400
MAX_SCORE_COUNT = 20_000_000  # free values times unique sequences

_KRYLOV_ITERATIONS = 3
_CONSTRAINT_PENALTY = 1e4  # per step; it enforces the sum-to-zero constraint on position effects


def compute_wald_intervals(fitter: SkillFitter, model: CandidateModel) -> Floats:
    """Return the intervals of `model.parameters.values`, of shape (value_count, 2).

    In a skill that exceeds MAX_VALUE_COUNT or MAX_SCORE_COUNT, those of the effects are NaN.
    """
    parameters, features = model.parameters, int(model.parameters.features)
    transform, sequences = fitter.prepare_model(features)
    core = parameters.values[None, :CORE_SIZE]
    center = to_unconstrained(transform, core, parameters.keys, parameters.values)[0]

    (indices,) = (transform.low < transform.high).nonzero()
    max_count = min(MAX_VALUE_COUNT, MAX_SCORE_COUNT // len(sequences.student_counts))
    use_subspace = len(indices) > max_count
    if use_subspace:
        indices = indices[indices < FIRST_EFFECT]
    directions = np.zeros((len(indices), len(center)))
    directions[np.arange(len(indices)), indices] = 1
    derivatives = compute_finite_differences(sequences, transform, features, center, directions)
    if use_subspace:
        directions, derivatives = _extend_krylov_basis(
            sequences, transform, features, center, directions, derivatives
        )
    return _compute_interval_bounds(
        sequences, transform, directions, derivatives, indices, parameters.values, model.tied_optima
    )


def _extend_krylov_basis(
    sequences: EncodedSequences,
    transform: ParameterTransform,
    features: int,
    center: Floats,
    directions: Floats,
    derivatives: DirectionalDerivatives,
) -> tuple[Floats, DirectionalDerivatives]:
    """Add the directions in which the effects compensate for a change in the core.

    They form an orthonormal basis of a preconditioned block Krylov subspace of the Hessian.
    Returns all the directions, and the derivatives along them.
    """

    def compute_derivatives(block: Floats) -> DirectionalDerivatives:
        return compute_finite_differences(sequences, transform, features, center, block)

    is_effect = transform.precision > 0
    row_sums = compute_derivatives(np.where(is_effect, 1.0, 0.0)[None]).hessian_vector_products[0]
    approximate_diagonal = np.abs(row_sums) + transform.precision + 1
    blocks, block_derivatives = [directions], [derivatives]
    for _ in range(_KRYLOV_ITERATIONS):
        basis = np.concatenate(blocks)
        block = block_derivatives[-1].hessian_vector_products * is_effect / approximate_diagonal
        block -= block @ basis.T @ basis
        _, singular_values, singular_vectors = np.linalg.svd(block, full_matrices=False)
        blocks.append(np.ascontiguousarray(singular_vectors[singular_values > 1e-6]))
        block_derivatives.append(compute_derivatives(blocks[-1]))
    fields = map(np.concatenate, zip(*block_derivatives, strict=True))
    return np.concatenate(blocks), DirectionalDerivatives(*fields)


@jit_cached
def _compute_interval_bounds(
    sequences: EncodedSequences,
    transform: ParameterTransform,
    directions: Floats,
    derivatives: DirectionalDerivatives,
    indices: Ints,
    values: Floats,
    tied_optima: Floats,
) -> Floats:
    """Return bounds of shape (value_count, 2), which are NaN for free values not in `indices`.

    `directions` has shape (direction_count, value_count). Each interval is extended to contain
    every row of `tied_optima`, of shape (optimum_count, value_count).
    """
    hessian, min_pivots = _build_hessian(
        transform, directions, derivatives.hessian_vector_products, len(sequences.steps)
    )
    jacobian = _build_jacobian(transform, derivatives.values, indices)
    influence = _build_jacobian(transform, derivatives.values, indices)
    _solve_in_place(hessian, influence, min_pivots)  # inverse(hessian) @ jacobian
    sandwich_variances = _compute_sandwich_variances(
        sequences.student_counts, transform.precision, directions, derivatives.scores, influence
    )

    bounds = np.empty((len(values), 2))
    for index in range(len(values)):
        is_fixed = transform.low[index] == transform.high[index]
        bounds[index, 0] = bounds[index, 1] = values[index] if is_fixed else math.nan
    for column, index in enumerate(indices):
        model_variance = 0.0
        for row in range(len(jacobian)):
            model_variance += jacobian[row, column] * influence[row, column]
        variance = max(abs(model_variance), sandwich_variances[column])
        half_width = Z_95 * math.sqrt(variance) if variance < 1e12 else 1e6
        low, high = _compute_skewed_interval(transform, index, values[index], half_width)
        for optimum in range(len(tied_optima)):
            low = min(low, tied_optima[optimum, index])
            high = max(high, tied_optima[optimum, index])
        bounds[index, 0] = max(low, transform.low[index])
        bounds[index, 1] = min(high, transform.high[index])
    return bounds


@jit_inline
def _is_centered_effect(transform: ParameterTransform, index: int, kind: int) -> bool:
    """Return whether value `index` is an effect of `kind` whose mean must be constrained.

    A common shift of all effects on the logit is confounded with guess and slip, if both are free.
    So guess and slip are those of the mean position, and a difficulty is relative to the mean item.
    """
    low, high = transform.low, transform.high
    is_confounded = low[GUESS] < high[GUESS] and low[SLIP] < high[SLIP]
    return bool(is_confounded and transform.keys[index] // KIND_STRIDE == kind)


@jit_internal
def _build_hessian(
    transform: ParameterTransform,
    directions: Floats,
    hessian_vector_products: Floats,
    step_count: int,
) -> tuple[Floats, Floats]:
    """Return the Hessian of the negative objective in the basis `directions`, and minimum pivots.

    The shapes are (direction_count, direction_count) and (direction_count,).
    """
    direction_count, value_count = directions.shape
    hessian, min_pivots = np.zeros((direction_count, direction_count)), np.empty(direction_count)
    position_sums = np.zeros(direction_count)
    for row in range(direction_count):
        for i in range(value_count):
            component = directions[row, i]
            if component != 0:
                position_sums[row] += component * _is_centered_effect(transform, i, POSITION)
                for column in range(direction_count):
                    prior_term = transform.precision[i] * directions[column, i]
                    product = hessian_vector_products[column, i] + prior_term
                    hessian[row, column] += component * product
    penalty = _CONSTRAINT_PENALTY * step_count
    for row in range(direction_count):
        min_pivots[row] = 1e-8 * abs(hessian[row, row]) + 1e-12
        for column in range(direction_count):
            hessian[row, column] += penalty * position_sums[row] * position_sums[column]
    return hessian, min_pivots


@jit_internal
def _build_jacobian(transform: ParameterTransform, derivatives: Floats, indices: Ints) -> Floats:
    """Return the columns `indices` of the value `derivatives`, with difficulties centered."""
    jacobian = np.empty((len(derivatives), len(indices)))
    for row in range(len(jacobian)):
        difficulty_sum, item_count = 0.0, 0
        for index in indices:
            if _is_centered_effect(transform, index, ITEM_DIFFICULTY):
                difficulty_sum += derivatives[row, index]
                item_count += 1
        for column, index in enumerate(indices):
            is_centered = _is_centered_effect(transform, index, ITEM_DIFFICULTY)
            mean = difficulty_sum / item_count if is_centered else 0.0
            jacobian[row, column] = derivatives[row, index] - mean
    return jacobian


@jit_inline
def _add_scaled_row(
    target: Floats, target_row: int, source: Floats, source_row: int, factor: float
) -> None:
    if factor != 0:
        for column in range(target.shape[1]):
            target[target_row, column] += factor * source[source_row, column]


@jit_inline
def _solve_in_place(matrix: Floats, right_hand_sides: Floats, min_pivots: Floats) -> None:
    """Solve a symmetric system by Gaussian elimination, with each pivot forced to be positive.

    The Hessian can be indefinite at a bound and singular along a ridge. As in a modified Cholesky
    factorization, a pivot is replaced by its absolute value, and at least by `min_pivots`.
    """
    for pivot in range(len(matrix)):
        matrix[pivot, pivot] = max(abs(matrix[pivot, pivot]), min_pivots[pivot])
        for row in range(pivot + 1, len(matrix)):
            multiplier = -matrix[pivot, row] / matrix[pivot, pivot]
            _add_scaled_row(matrix, row, matrix, pivot, multiplier)
            _add_scaled_row(right_hand_sides, row, right_hand_sides, pivot, multiplier)
    for pivot in range(len(matrix) - 1, -1, -1):
        for row in range(pivot + 1, len(matrix)):
            _add_scaled_row(right_hand_sides, pivot, right_hand_sides, row, -matrix[pivot, row])
        for column in range(right_hand_sides.shape[1]):
            right_hand_sides[pivot, column] /= matrix[pivot, pivot]


@jit_inline
def _multiply_column(left: Floats, column: int, right: Floats, product: Floats) -> None:
    """Compute `product[0] = left[:, column] @ right`."""
    for i in range(product.shape[1]):
        product[0, i] = 0.0
    for row in range(len(right)):
        _add_scaled_row(product, 0, right, row, left[row, column])


@jit_internal
def _compute_sandwich_variances(
    student_counts: Floats, precision: Floats, directions: Floats, scores: Floats, influence: Floats
) -> Floats:
    """Return the diagonal of the sandwich covariance, for each column of `influence`.

    `influence` (direction_count, index_count) is the bread. The meat is the covariance of the
    students' `scores` (direction_count, unique_count), plus the `precision` of the effects' prior.
    """
    size, student_count = influence.shape[1], 0.0
    contribution, sums, variances = np.empty((1, size)), np.zeros(size), np.zeros(size)
    for sequence in range(len(student_counts)):
        _multiply_column(scores, sequence, influence, contribution)
        student_count += student_counts[sequence]
        for i in range(size):
            sums[i] += student_counts[sequence] * contribution[0, i]
            variances[i] += student_counts[sequence] * contribution[0, i] ** 2
    for i in range(size):  # center the sum of squares, with Bessel's correction
        variances[i] = (student_count * variances[i] - sums[i] ** 2) / max(student_count - 1, 1)
    for effect in range(FIRST_EFFECT, len(precision)):
        _multiply_column(directions, effect, influence, contribution)
        for i in range(size):
            variances[i] += precision[effect] * contribution[0, i] ** 2
    return variances


@jit_inline
def _compute_skewed_interval(
    transform: ParameterTransform, index: int, value: float, half_width: float
) -> tuple[float, float]:
    """Return an interval around `value`, shifted away from a nearby bound.

    The standard error shrinks toward a bound, so a symmetric interval would undercover there. For
    `ability_sd`, `half_width` is on the scale of the variance.
    """
    if index == ABILITY_SD:
        shift = min(half_width**2 / (4 * value**2 + 1e-300), half_width / 4)
        return math.sqrt(max(value**2 - half_width, 0.0)), math.sqrt(value**2 + half_width + shift)
    if transform.low[index] > -math.inf:
        shift = half_width**2 * (1 - 2 * value) / (4 * value * (1 - value) + 1e-300)
        value += min(max(shift, -half_width / 4), half_width / 4)
    return value - half_width, value + half_width
