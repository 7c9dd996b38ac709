"""L-BFGS with an Armijo backtracking line search, for several initial points at once.

Each SIMD lane holds one run of the optimizer, so one pass over the data evaluates a trial point of
each. The objective is the log-likelihood minus the L2 penalty on the effects, as a function of
the unconstrained coordinates of `transform.py`.

The objective is maximized, so signs are opposite to the textbook's: the search direction is +H g,
and y is the decrease in the gradient.

References
----------
Nocedal and Wright (2006), Numerical Optimization, 2nd edition: sections 3.1 and 3.5 (line search)
and 7.2 (L-BFGS and the two-loop recursion).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from forreal._utils import simd
from forreal._utils.arrays import Bools, Floats
from forreal._utils.jit import jit_cached, jit_inline
from forreal._utils.simd import LANE_COUNT, load_vector
from forreal.models.bkt.general.likelihood import (
    Workspace,
    allocate_workspace,
    evaluate_likelihood,
    read_lane,
    write_lane,
)
from forreal.models.bkt.general.transform import (
    TRANSFORM_CACHE,
    ParameterTransform,
    TransformCache,
    backpropagate_gradient,
    backpropagate_information,
    count_effective_parameters,
    to_constrained,
)
from forreal.models.bkt.general.unique_sequences import EncodedSequences
from forreal.models.bkt.line_search import ARMIJO_CONSTANT, MIN_BACKTRACKING_FACTOR
from forreal.models.bkt.recursion import accumulate_vector

MAX_EVALUATIONS = 1_500  # of the likelihood in one run, including rejected trial steps
TIGHT_TOLERANCE = 1e-6  # nats; for a reported estimate
LOOSE_TOLERANCE = 1e-3  # nats; for replicates, and for runs other than the best

_HISTORY_SIZE = 12
_MAX_STEP = 0.5  # radians or logits
_RELATIVE_ROUNDING_ERROR = 1e-14  # of the objective
_MIN_RELATIVE_CURVATURE = 1e-3  # s . y, as a fraction of the step's predicted gain
_MAX_HESSIAN_SCALE = 1e6

# A run is pruned if, at its recent gain per iteration, it would still be _PRUNING_MARGIN nats below
# the best run after _PRUNING_HORIZON more iterations.
_PRUNING_HORIZON = 200.0
_PRUNING_MARGIN = 2.0
_MIN_ITERATIONS_BEFORE_PRUNING = 9

_RUNNING, _CONVERGED, _PRUNED = range(3)

# The fixed-size state of one run. Compiled code reads and writes its fields as attributes.
_LBFGS_STATE = np.dtype(
    [
        ("status", np.int64),
        ("objective", np.float64),  # at the current iterate; -inf before the first evaluation
        ("log_likelihood", np.float64),
        ("step_length", np.float64),
        ("directional_derivative", np.float64),  # gradient . direction
        ("hessian_scale", np.float64),  # gamma, in H0 = gamma * diag(preconditioner)
        ("recent_gain", np.float64),  # a decaying maximum of the gain per iteration
        ("small_gain_count", np.int64),  # consecutive iterations that gained under the tolerance
        ("update_count", np.int64),  # (s, y) pairs stored since the history was last cleared
        ("s_dot_y", np.float64, _HISTORY_SIZE),  # 1 / rho
        ("alpha", np.float64, _HISTORY_SIZE),  # a temporary of the two-loop recursion
    ],
    align=True,
)
LbfgsState = Any  # a record of dtype _LBFGS_STATE


class _RunVectors(NamedTuple):
    """Views of one run's vectors. Each is zero-padded to a multiple of LANE_COUNT."""

    point: Floats
    gradient: Floats
    trial_point: Floats
    trial_gradient: Floats
    direction: Floats
    preconditioner: Floats  # the inverse of the diagonal information at the initial point
    information: Floats  # the diagonal information at `point`
    s_history: Floats  # (_HISTORY_SIZE, padded_size): a ring buffer of steps
    y_history: Floats  # (_HISTORY_SIZE, padded_size): the decreases in the gradient over them


_VECTORS_PER_RUN = 7 + 2 * _HISTORY_SIZE


class _RunBatch(NamedTuple):
    """The memory of the runs that are evaluated together, indexed by lane."""

    states: LbfgsState  # (batch_size,)
    vectors: Floats  # (batch_size, _VECTORS_PER_RUN, padded_size)
    transform_caches: TransformCache  # (batch_size, value_count)
    log_likelihoods: Floats  # (1, LANE_COUNT), at the trial points


class OptimizationResults(NamedTuple):
    """The output buffers of `maximize_lbfgs`, with one row per initial point."""

    values: Floats  # (run_count, value_count): the parameters at the end of each run
    objective: Floats
    log_likelihood: Floats
    parameter_count: Floats  # effective
    converged: Bools  # False for a run that was pruned or reached MAX_EVALUATIONS


@jit_cached
def maximize_lbfgs(
    sequences: EncodedSequences,
    transform: ParameterTransform,
    features: int,
    initial_points: Floats,
    tolerance: float,
) -> OptimizationResults:
    """Maximize the penalized log-likelihood from each of `initial_points` (run_count, value_count).

    A run converges after two consecutive iterations whose actual and predicted gains are under
    `tolerance` nats, or when the predicted gain is within rounding error. Runs other than the best
    stop at LOOSE_TOLERANCE, if that is larger.
    """
    run_count, value_count = initial_points.shape
    workspace = allocate_workspace(sequences, features, value_count)
    # With ability, the lanes hold quadrature nodes, so the runs go one at a time.
    batch_size = 1 if workspace.trellis.group_count > 1 else min(run_count, LANE_COUNT)
    padded_size = -(-value_count // LANE_COUNT) * LANE_COUNT
    batch = _RunBatch(
        np.empty(batch_size, _LBFGS_STATE),
        np.zeros((batch_size, _VECTORS_PER_RUN, padded_size)),
        np.empty((batch_size, value_count), TRANSFORM_CACHE),
        simd.allocate_aligned(1),
    )
    results = OptimizationResults(
        np.empty((run_count, value_count)),
        np.empty(run_count),
        np.empty(run_count),
        np.empty(run_count),
        np.empty(run_count, np.bool_),
    )
    best_objective = -math.inf
    for first_run in range(0, run_count, batch_size):
        lane_count = min(batch_size, run_count - first_run)
        for lane in range(lane_count):
            _initialize_run(batch, lane, initial_points[first_run + lane])
        best_objective = _run_batch(
            sequences, transform, workspace, batch, lane_count, best_objective, tolerance
        )
        for lane in range(lane_count):
            _record_result(transform, batch, lane, results, first_run + lane)
    return results


@jit_inline
def _get_vectors(batch: _RunBatch, lane: int) -> _RunVectors:
    rows = batch.vectors[lane]
    s_history, y_history = rows[7 : 7 + _HISTORY_SIZE], rows[7 + _HISTORY_SIZE :]
    return _RunVectors(
        rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], s_history, y_history
    )


@jit_inline
def _initialize_run(batch: _RunBatch, lane: int, initial_point: Floats) -> None:
    state, trial_point = batch.states[lane], _get_vectors(batch, lane).trial_point
    state.status, state.objective, state.hessian_scale = _RUNNING, -math.inf, 1.0
    state.log_likelihood = state.step_length = state.directional_derivative = 0.0
    state.recent_gain, state.small_gain_count, state.update_count = 0.0, 0, 0
    for i in range(len(initial_point)):
        trial_point[i] = initial_point[i]


@jit_inline
def _run_batch(
    sequences: EncodedSequences,
    transform: ParameterTransform,
    workspace: Workspace,
    batch: _RunBatch,
    lane_count: int,
    best_objective: float,
    tolerance: float,
) -> float:
    """Iterate the first `lane_count` runs until all stop, and return the best objective so far."""
    running_count = lane_count
    for iteration in range(MAX_EVALUATIONS):
        for lane in range(lane_count):
            if batch.states[lane].status == _RUNNING:
                cache = batch.transform_caches[lane]
                to_constrained(transform, _get_vectors(batch, lane).trial_point, cache)
                write_lane(workspace.values, lane, cache)
        evaluate_likelihood(sequences, workspace, batch.log_likelihoods)
        for lane in range(lane_count):
            state = batch.states[lane]
            if state.status != _RUNNING:
                continue
            is_best = state.objective >= best_objective
            run_tolerance = tolerance if is_best else max(tolerance, LOOSE_TOLERANCE)
            _process_evaluation(transform, workspace, batch, lane, run_tolerance)
            best_objective = max(best_objective, state.objective)
            projected_objective = state.objective + _PRUNING_HORIZON * state.recent_gain
            if (
                iteration >= _MIN_ITERATIONS_BEFORE_PRUNING
                and projected_objective < best_objective - _PRUNING_MARGIN
            ):
                state.status = _PRUNED
            running_count -= state.status != _RUNNING
        if not running_count:
            break
    return best_objective


@jit_inline
def _process_evaluation(
    transform: ParameterTransform,
    workspace: Workspace,
    batch: _RunBatch,
    lane: int,
    tolerance: float,
) -> None:
    """Compute the objective and its gradient at one run's trial point, and advance the run."""
    state, cache = batch.states[lane], batch.transform_caches[lane]
    vectors, log_likelihood = _get_vectors(batch, lane), batch.log_likelihoods[0, lane]
    if state.objective == -math.inf:
        preconditioner = vectors.preconditioner
        read_lane(workspace.information, lane, preconditioner)
        backpropagate_information(transform, cache, preconditioner)
        for i in range(len(transform.keys)):
            preconditioner[i] = 1 / (preconditioner[i] + transform.precision[i] + 1)
    read_lane(workspace.gradient, lane, vectors.trial_gradient)
    backpropagate_gradient(transform, cache, vectors.trial_gradient)
    penalty = _apply_penalty(transform.precision, vectors.trial_point, vectors.trial_gradient)
    if _step_line_search(state, vectors, log_likelihood - penalty, tolerance):
        read_lane(workspace.information, lane, vectors.information)
        state.log_likelihood = log_likelihood


@jit_inline
def _apply_penalty(precision: Floats, point: Floats, gradient: Floats) -> float:
    """Return the L2 penalty at `point`, and subtract its derivative from `gradient`."""
    penalty = 0.0
    for i in range(len(precision)):
        derivative = precision[i] * point[i]
        gradient[i] -= derivative
        penalty += 0.5 * derivative * point[i]
    return penalty


@jit_inline
def _step_line_search(
    state: LbfgsState, vectors: _RunVectors, trial_objective: float, tolerance: float
) -> bool:
    """Accept the trial point or backtrack, set the next one, and return whether it was accepted."""
    gain = trial_objective - state.objective
    predicted_gain = state.step_length * state.directional_derivative
    is_accepted = gain >= ARMIJO_CONSTANT * predicted_gain
    if is_accepted:
        if gain < math.inf:  # the initial point has no step leading to it
            _update_history(state, vectors)
            state.recent_gain = max(gain, 0.5 * state.recent_gain)
        state.objective = trial_objective
        for i in range(len(vectors.point)):
            vectors.point[i] = vectors.trial_point[i]
            vectors.gradient[i] = vectors.trial_gradient[i]
        _compute_search_direction(state, vectors)
        is_small_gain = max(gain, state.directional_derivative) < tolerance
        state.small_gain_count = state.small_gain_count + 1 if is_small_gain else 0
    else:
        # Backtrack to the maximum of the quadratic interpolant. A NaN gets the minimum factor.
        factor = predicted_gain / (2 * (predicted_gain - gain))
        state.step_length *= factor if factor > MIN_BACKTRACKING_FACTOR else MIN_BACKTRACKING_FACTOR

    next_predicted_gain = state.step_length * state.directional_derivative
    rounding_error = _RELATIVE_ROUNDING_ERROR * (1 - state.objective)
    if state.small_gain_count >= 2 or next_predicted_gain < rounding_error:
        state.status = _CONVERGED
    for i in range(len(vectors.point)):
        vectors.trial_point[i] = vectors.point[i] + state.step_length * vectors.direction[i]
    return bool(is_accepted)


@jit_inline
def _update_history(state: LbfgsState, vectors: _RunVectors) -> None:
    """Store the pair (s, y) of the accepted step, and rescale the initial inverse Hessian."""
    step_length = state.step_length
    trial_derivative = _compute_dot_product(vectors.trial_gradient, vectors.direction)
    s_dot_y = step_length * (state.directional_derivative - trial_derivative)
    if not s_dot_y > _MIN_RELATIVE_CURVATURE * step_length * state.directional_derivative:
        # The curvature condition fails, so clear the history and lengthen the next step.
        state.update_count, state.hessian_scale = (
            0,
            min(4 * state.hessian_scale, _MAX_HESSIAN_SCALE),
        )
        return
    slot, y_norm_squared = state.update_count % _HISTORY_SIZE, 0.0
    for i in range(len(vectors.point)):
        y_i = vectors.gradient[i] - vectors.trial_gradient[i]
        vectors.s_history[slot, i] = step_length * vectors.direction[i]
        vectors.y_history[slot, i] = y_i
        y_norm_squared += y_i * y_i * vectors.preconditioner[i]
    state.s_dot_y[slot], state.hessian_scale = s_dot_y, s_dot_y / y_norm_squared
    state.update_count += 1


@jit_inline
def _compute_search_direction(state: LbfgsState, vectors: _RunVectors) -> None:
    """Set `direction` to H g by the two-loop recursion, and choose the initial step length."""
    direction, update_count = vectors.direction, state.update_count
    oldest_update = max(update_count - _HISTORY_SIZE, 0)
    for i in range(len(direction)):
        direction[i] = vectors.gradient[i]
    for update in range(update_count - 1, oldest_update - 1, -1):
        slot = update % _HISTORY_SIZE
        alpha = _compute_dot_product(vectors.s_history[slot], direction) / state.s_dot_y[slot]
        _add_scaled(direction, vectors.y_history[slot], -alpha)
        state.alpha[slot] = alpha
    for i in range(len(direction)):
        direction[i] *= vectors.preconditioner[i] * state.hessian_scale
    for update in range(oldest_update, update_count):
        slot = update % _HISTORY_SIZE
        beta = _compute_dot_product(vectors.y_history[slot], direction) / state.s_dot_y[slot]
        _add_scaled(direction, vectors.s_history[slot], state.alpha[slot] - beta)

    max_component = _MAX_STEP
    for i in range(len(direction)):
        max_component = max(max_component, abs(direction[i]))
    state.step_length = _MAX_STEP / max_component
    state.directional_derivative = _compute_dot_product(vectors.gradient, direction)


@jit_inline
def _compute_dot_product(left: Floats, right: Floats) -> float:
    """Return the dot product of two vectors whose length is a multiple of LANE_COUNT."""
    total = simd.broadcast(0.0)
    for block in range(len(left) // LANE_COUNT):
        total += load_vector(left, block) * load_vector(right, block)
    return simd.reduce_sum(total)


@jit_inline
def _add_scaled(target: Floats, source: Floats, factor: float) -> None:
    """Compute `target += factor * source`, for a length that is a multiple of LANE_COUNT."""
    for block in range(len(target) // LANE_COUNT):
        accumulate_vector(target, block, load_vector(source, block) * factor)


@jit_inline
def _record_result(
    transform: ParameterTransform,
    batch: _RunBatch,
    lane: int,
    results: OptimizationResults,
    run: int,
) -> None:
    state, cache = batch.states[lane], batch.transform_caches[lane]
    vectors = _get_vectors(batch, lane)
    to_constrained(transform, vectors.point, cache)
    backpropagate_information(transform, cache, vectors.information)
    results.objective[run], results.log_likelihood[run] = state.objective, state.log_likelihood
    results.parameter_count[run] = count_effective_parameters(transform, vectors.information)
    results.converged[run] = state.status == _CONVERGED
    for i in range(len(cache)):
        results.values[run, i] = cache[i].value
