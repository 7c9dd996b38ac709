"""The state-space model of a student's deviation from the learning curve, and its Kalman filter.

The state is (level, slope). With x the scaled log position of an attempt:

    observation:  residual = level + slope * x + noise      observation vector h = (1, x)
    transition:   level += a random-walk increment          the slope is constant

The filter factors the covariance V of a student's residuals, so that a forward pass (innovations)
and a backward pass (disturbance smoother) compute V⁻¹ residual in linear time.

"Time" is the position of an attempt, not its duration. A stage indexes the distinct positions; see
`MixedModelDesign`.

Reference: Durbin and Koopman (2012), Time Series Analysis by State Space Methods, chapter 4.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached_no_alloc, jit_inline
from forreal.item_difficulty.mixed_model.design import MixedModelDesign

LOG_TIME, EARLY_TIME, LINEAR_TIME = range(3)  # the columns of a time basis
EARLY_WALK_MIDPOINT = 15.0  # near this position the early walk has half of its final variance


class VarianceComponents(NamedTuple):
    """The variance parameters. V is linear in them."""

    noise: float = 0.0
    level: float = 0.0  # random intercept
    diverging_slope: float = 0.0  # random slope on x, which has no effect at the first position
    converging_slope: float = 0.0  # random slope on 1 - x, which has no effect at the last
    early_walk: float = 0.0  # random walk in EARLY_TIME
    log_walk: float = 0.0  # random walk in LOG_TIME
    linear_walk: float = 0.0  # random walk in LINEAR_TIME


class StateCovariance(NamedTuple):
    """The symmetric 2 x 2 covariance P of the state. Entries are floats or SIMD vectors."""

    level: Any
    cross: Any
    slope: Any


class FilterArrays(NamedTuple):
    """The parts of a `KalmanFilter` that compiled kernels read."""

    offsets: Ints  # [students + 1]
    stage: Ints  # [rows]
    log_position: Floats  # [stages]: x
    level_gain: Floats  # [rows]
    slope_gain: Floats  # [rows]
    innovation_precision: Floats  # [rows]


@dataclass(frozen=True, eq=False)
class KalmanFilter:
    """The Kalman gains and innovation precisions of every row. They do not depend on the data."""

    design: MixedModelDesign
    time_basis: Floats  # [stages, 3]
    level_gain: Floats  # [rows]
    slope_gain: Floats  # [rows]
    innovation_precision: Floats  # [rows]: 1 / the variance of the innovation
    precision_diagonal: Floats  # [rows]: diag(V⁻¹), the precision given the student's other rows

    @classmethod
    def from_variances(
        cls, design: MixedModelDesign, variances: VarianceComponents, extra_variance: Floats
    ) -> Self:
        """Run the covariance recursions. `extra_variance` [rows] is added to `variances.noise`."""
        time_basis = build_time_basis(design)
        level_gain, slope_gain, precision, diagonal = np.empty((4, len(extra_variance)))
        kalman_filter = cls(design, time_basis, level_gain, slope_gain, precision, diagonal)
        _compute_gains(kalman_filter.arrays, time_basis, variances, extra_variance, diagonal)
        return kalman_filter

    @cached_property
    def arrays(self) -> FilterArrays:
        return FilterArrays(
            self.design.offsets,
            self.design.stage,
            self.time_basis[:, LOG_TIME].copy(),
            self.level_gain,
            self.slope_gain,
            self.innovation_precision,
        )

    def compute_innovations(self, residual: Floats) -> Floats:
        """Return the one-step-ahead prediction errors [rows] of `residual` [rows]."""
        innovations = np.empty(len(residual))
        _filter_forward(self.arrays, residual, innovations)
        return innovations

    def apply_inverse_covariance(self, residual: Floats) -> Floats:
        """Return V⁻¹ `residual`, [rows]."""
        weighted_residual = self.compute_innovations(residual)
        _smooth_disturbances(self.arrays, weighted_residual)
        return weighted_residual

    def reconstruct_residuals(self, innovations: Floats) -> Floats:
        """Invert `compute_innovations`."""
        residual = np.empty(len(innovations))
        _run_innovations_form(self.arrays, innovations, residual)
        return residual


def build_time_basis(design: MixedModelDesign) -> Floats:
    """Return [stages, 3]: three increasing transforms of position, each from 0 to about 1."""
    position = design.position
    last_position = max(float(position.max()), 2.0)
    log_time = np.log(position) / np.log(last_position)
    early_time = (position - 1) / (position + EARLY_WALK_MIDPOINT)
    linear_time = (position - 1) / last_position
    return np.column_stack([log_time, early_time, linear_time])


def compute_student_variance(design: MixedModelDesign, variances: VarianceComponents) -> Floats:
    """Return the marginal variance of the student effect at each stage, [stages]."""
    log_time, early_time, linear_time = build_time_basis(design).T
    student_variance: Floats = (
        variances.level
        + variances.diverging_slope * log_time**2
        + variances.converging_slope * (1 - log_time) ** 2
        + variances.early_walk * early_time
        + variances.log_walk * log_time
        + variances.linear_walk * linear_time
    )
    return student_variance


# The next four functions also run on SIMD vectors, for several sets of variances at once.


@jit_inline
def compute_initial_covariance(variances: VarianceComponents) -> StateCovariance:
    """Return P before a student's first attempt. A slope on 1 - x is the state (1, -1)."""
    return StateCovariance(
        variances.level + variances.converging_slope,
        0.0 - variances.converging_slope,
        variances.diverging_slope + variances.converging_slope,
    )


@jit_inline
def compute_walk_variance(variances: VarianceComponents, time_basis: Floats, stage: int) -> Any:
    """Return the variance that the random walk has accumulated by `stage`."""
    return (
        variances.log_walk * time_basis[stage, LOG_TIME]
        + variances.early_walk * time_basis[stage, EARLY_TIME]
        + variances.linear_walk * time_basis[stage, LINEAR_TIME]
    )


@jit_inline
def predict_covariance(covariance: StateCovariance, process_variance: Any) -> StateCovariance:
    """Apply the predict step, P + Q. Only the level has process noise."""
    return StateCovariance(covariance.level + process_variance, covariance.cross, covariance.slope)


@jit_inline
def update_covariance(
    covariance: StateCovariance, x: float, observation_variance: Any
) -> tuple[Any, Any, Any, StateCovariance]:
    """Apply the update step for one observation with h = (1, x).

    Returns the two entries of the Kalman gain K = Ph / F, the innovation precision 1 / F with
    F = h'Ph + `observation_variance`, and the filtered covariance P - K (Ph)'.
    """
    level_ph = covariance.level + covariance.cross * x
    slope_ph = covariance.cross + covariance.slope * x
    precision = 1.0 / (level_ph + slope_ph * x + observation_variance)
    level_gain, slope_gain = level_ph * precision, slope_ph * precision
    filtered = StateCovariance(
        covariance.level - level_gain * level_ph,
        covariance.cross - level_gain * slope_ph,
        covariance.slope - slope_gain * slope_ph,
    )
    return level_gain, slope_gain, precision, filtered


@jit_cached_no_alloc
def _compute_gains(
    arrays: FilterArrays,
    time_basis: Floats,
    variances: VarianceComponents,
    extra_variance: Floats,
    precision_diagonal: Floats,
) -> None:
    """Fill the gains and innovation precisions of `arrays`, and `precision_diagonal` [rows].

    `time_basis` is [stages, 3] and `extra_variance` is [rows].
    """
    offsets, stage = arrays.offsets, arrays.stage
    for student in range(len(offsets) - 1):
        covariance = compute_initial_covariance(variances)
        previous_walk_variance = 0.0
        for row in range(offsets[student], offsets[student + 1]):
            walk_variance = compute_walk_variance(variances, time_basis, stage[row])
            covariance = predict_covariance(covariance, walk_variance - previous_walk_variance)
            level_gain, slope_gain, precision, covariance = update_covariance(
                covariance, time_basis[stage[row], LOG_TIME], variances.noise + extra_variance[row]
            )
            arrays.level_gain[row], arrays.slope_gain[row] = level_gain, slope_gain
            arrays.innovation_precision[row] = precision
            previous_walk_variance = walk_variance

        # The disturbance smoother's variance recursion, for the symmetric 2 x 2 matrix N:
        # D = 1 / F + K'NK is the diagonal of V⁻¹, and N += D hh' - h (NK)' - (NK) h'.
        n_level = n_cross = n_slope = 0.0
        for row in range(offsets[student + 1] - 1, offsets[student] - 1, -1):
            level_gain, slope_gain = arrays.level_gain[row], arrays.slope_gain[row]
            x = time_basis[stage[row], LOG_TIME]
            level_nk = n_level * level_gain + n_cross * slope_gain
            slope_nk = n_cross * level_gain + n_slope * slope_gain
            diagonal = (
                arrays.innovation_precision[row] + level_gain * level_nk + slope_gain * slope_nk
            )
            precision_diagonal[row] = diagonal
            n_level += diagonal - 2 * level_nk
            n_cross += (diagonal - level_nk) * x - slope_nk
            n_slope += (diagonal * x - 2 * slope_nk) * x


@jit_cached_no_alloc
def _filter_forward(arrays: FilterArrays, residual: Floats, innovations: Floats) -> None:
    """Filter the state mean through `residual` [rows], and fill `innovations` [rows]."""
    for student in range(len(arrays.offsets) - 1):
        level = slope = 0.0
        for row in range(arrays.offsets[student], arrays.offsets[student + 1]):
            innovation = residual[row] - slope * arrays.log_position[arrays.stage[row]] - level
            innovations[row] = innovation
            level += arrays.level_gain[row] * innovation
            slope += arrays.slope_gain[row] * innovation


@jit_cached_no_alloc
def _smooth_disturbances(arrays: FilterArrays, innovations: Floats) -> None:
    """Run the disturbance smoother, which overwrites `innovations` v [rows] with V⁻¹ residual.

    From the last row back: u = v / F - K'r, then r += h u, where r is the adjoint of the state.
    """
    for student in range(len(arrays.offsets) - 1):
        level_adjoint = slope_adjoint = 0.0
        for row in range(arrays.offsets[student + 1] - 1, arrays.offsets[student] - 1, -1):
            weighted_residual = (
                innovations[row] * arrays.innovation_precision[row]
                - arrays.level_gain[row] * level_adjoint
                - arrays.slope_gain[row] * slope_adjoint
            )
            innovations[row] = weighted_residual
            level_adjoint += weighted_residual
            slope_adjoint += weighted_residual * arrays.log_position[arrays.stage[row]]


@jit_cached_no_alloc
def _run_innovations_form(arrays: FilterArrays, innovations: Floats, residual: Floats) -> None:
    """Run the innovations form of the model: fill `residual` [rows] from `innovations` [rows]."""
    for student in range(len(arrays.offsets) - 1):
        level = slope = 0.0
        for row in range(arrays.offsets[student], arrays.offsets[student + 1]):
            prediction = level + slope * arrays.log_position[arrays.stage[row]]
            residual[row] = prediction + innovations[row]
            level += arrays.level_gain[row] * innovations[row]
            slope += arrays.slope_gain[row] * innovations[row]
