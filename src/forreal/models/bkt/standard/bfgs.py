"""BFGS with an Armijo backtracking line search, for several initial points at once.

Each SIMD lane holds one run of the optimizer, so one pass over the data evaluates a trial point of
each. A lane whose run ends takes the next pending run. The variables are the angles of `box.py`.

The log-likelihood is maximized, so signs are opposite to the textbook's: H approximates the
inverse Hessian of the negative log-likelihood, and y is the decrease in the gradient.

References
----------
Nocedal and Wright (2006), Numerical Optimization, 2nd edition: sections 3.1 and 3.5 (line search)
and 6.1 (BFGS).
"""

import math
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_inline, jit_internal
from forreal._utils.simd import LANE_COUNT
from forreal.models.bkt.line_search import ARMIJO_CONSTANT, MIN_BACKTRACKING_FACTOR
from forreal.models.bkt.standard.box import GUESS, PARAMETER_COUNT, SLIP, compute_width, to_angle
from forreal.models.bkt.standard.likelihood import Workspace, run_backward_pass, run_forward_pass
from forreal.models.bkt.standard.prefix_tree import PrefixTree

MAX_EVALUATIONS = 400  # of the likelihood in one run, including rejected trial steps

_MAX_STEP = 0.4  # radians; a parameter crosses its whole range in pi / 2
_MIN_CURVATURE = 1e-14
_STALL_FRACTION = 0.01  # of the tolerance; backtracking stops at a predicted gain this small
_START_MARGIN = 1e-3  # the gradient in an angle is 0 at a bound, so a run must not start there
_NO_RUN = -1

# The rows of `state`, which has shape (LANE_COUNT, _ROWS_PER_LANE, 4). All are in terms of angles.
# Named fields would let LLVM fuse different multiply-adds in `_update_inverse_hessian`, and that
# rounding moves an estimate that lies on a flat ridge.
_ANGLE = 0  # the current iterate
_GRADIENT = 1
_STEP = 2  # s; the trial point is the angle plus the step
_TRIAL_GRADIENT = 3
_TRIAL_JACOBIAN = 4  # d parameter / d angle
_TRIAL_FRACTION = 5  # sin(angle + step) ** 2
_INVERSE_HESSIAN_Y = 6  # H y, a temporary of the update
_INVERSE_HESSIAN = 7  # H, in four rows
_ROWS_PER_LANE = _INVERSE_HESSIAN + PARAMETER_COUNT


class MultiStartBatch(NamedTuple):
    """The inputs and outputs of `maximize_bfgs`, with one row per run."""

    point: Floats  # (run_count, 4): the initial point on entry, and the local optimum on exit
    low: Floats  # (run_count, 4)
    high: Floats  # (run_count, 4)
    log_likelihood: Floats  # (run_count,)
    converged: Bools  # (run_count,)


@jit_internal
def allocate_batch(run_count: int) -> MultiStartBatch:
    shape = (run_count, PARAMETER_COUNT)
    return MultiStartBatch(
        np.empty(shape),
        np.empty(shape),
        np.empty(shape),
        np.empty(run_count),
        np.empty(run_count, np.bool_),
    )


@jit_internal
def maximize_bfgs(
    tree: PrefixTree,
    workspace: Workspace,
    batch: MultiStartBatch,
    run_count: int,
    tolerance: float,
    merge_radius: float,
) -> None:
    """Run BFGS from the first `run_count` initial points of `batch`, in place.

    A run converges when its last gain and its next predicted gain are under `tolerance` nats, or
    when backtracking leaves a negligible predicted gain. If `merge_radius` is positive, a run that
    comes within that many radians of a better one is pruned: its log-likelihood is set to -inf, and
    it counts as converged.
    """
    state = np.empty((LANE_COUNT, _ROWS_PER_LANE, PARAMETER_COUNT))
    runs, evaluation_counts = np.zeros(LANE_COUNT, np.int64), np.zeros(LANE_COUNT, np.int64)
    _run_lanes(
        tree, workspace, batch, run_count, tolerance, merge_radius, state, runs, evaluation_counts
    )


@jit_inline
def _run_lanes(
    tree: PrefixTree,
    workspace: Workspace,
    batch: MultiStartBatch,
    run_count: int,
    tolerance: float,
    merge_radius: float,
    state: Floats,
    runs: Ints,
    evaluation_counts: Ints,
) -> None:
    """Schedule the runs on the lanes. `runs` and `evaluation_counts` are indexed by lane."""
    for lane in range(LANE_COUNT):
        runs[lane] = _NO_RUN
        for i in range(PARAMETER_COUNT):
            workspace.parameters[i, lane] = 0.25  # idle lanes need valid parameters too
    started_count = finished_count = 0
    while finished_count < run_count:
        for lane in range(LANE_COUNT):
            if runs[lane] == _NO_RUN and started_count < run_count:
                runs[lane], evaluation_counts[lane] = started_count, 0
                _initialize_run(tree, batch, started_count, state, lane)
                started_count += 1
            if runs[lane] != _NO_RUN:
                _write_trial_point(batch, runs[lane], state, workspace.parameters, lane)
        run_forward_pass(tree, workspace)
        run_backward_pass(tree, workspace)
        for lane in range(LANE_COUNT):
            run = runs[lane]
            if run == _NO_RUN:
                continue
            is_first = evaluation_counts[lane] == 0
            converged = _step_line_search(batch, run, state, workspace, lane, is_first, tolerance)
            evaluation_counts[lane] += 1
            if merge_radius > 0 and _is_near_better_run(batch, run, started_count, merge_radius):
                batch.log_likelihood[run], converged = -math.inf, True
            if converged or evaluation_counts[lane] == MAX_EVALUATIONS:
                batch.converged[run] = converged
                runs[lane] = _NO_RUN
                finished_count += 1


@jit_inline
def _initialize_run(
    tree: PrefixTree, batch: MultiStartBatch, run: int, state: Floats, lane: int
) -> None:
    batch.log_likelihood[run] = -math.inf
    for i in range(PARAMETER_COUNT):
        width = compute_width(i, batch.low, batch.high, run, batch.point[run, GUESS])
        fraction = (batch.point[run, i] - batch.low[run, i]) / width if width > 0 else 0.5
        state[lane, _ANGLE, i] = to_angle(min(max(fraction, _START_MARGIN), 1 - _START_MARGIN))
        state[lane, _STEP, i] = 0.0
        for j in range(PARAMETER_COUNT):
            state[lane, _INVERSE_HESSIAN + i, j] = 0.0
        # The information on prior and learn grows with students, that on the others with answers.
        sample_size = tree.student_count if i < GUESS else tree.correct_count + tree.incorrect_count
        state[lane, _INVERSE_HESSIAN + i, i] = 1 / sample_size


@jit_inline
def _write_trial_point(
    batch: MultiStartBatch, run: int, state: Floats, parameters: Floats, lane: int
) -> None:
    """Transform `angle + step` to parameters, in one column of `parameters` (4, LANE_COUNT)."""
    for i in range(PARAMETER_COUNT):
        angle = state[lane, _ANGLE, i] + state[lane, _STEP, i]
        sine, cosine = math.sin(angle), math.cos(angle)
        width = compute_width(i, batch.low, batch.high, run, parameters[GUESS, lane])
        parameters[i, lane] = batch.low[run, i] + width * sine * sine
        state[lane, _TRIAL_FRACTION, i] = sine * sine
        state[lane, _TRIAL_JACOBIAN, i] = 2 * width * sine * cosine


@jit_inline
def _step_line_search(
    batch: MultiStartBatch,
    run: int,
    state: Floats,
    workspace: Workspace,
    lane: int,
    is_first: bool,
    tolerance: float,
) -> bool:
    """Accept the trial point or backtrack from it, and return whether the run has converged."""
    log_likelihood = workspace.log_likelihood[0, lane]
    gain = math.inf
    if not is_first:
        gain = log_likelihood - batch.log_likelihood[run]
        predicted_gain = _compute_directional_derivative(state, lane)
        if not gain >= ARMIJO_CONSTANT * predicted_gain:  # the negation also rejects NaN
            # Backtrack to the maximum of the quadratic interpolant along the step.
            factor = 0.5 * predicted_gain / (predicted_gain - gain)
            _scale_step(state, lane, max(MIN_BACKTRACKING_FACTOR, factor))
            return not predicted_gain > _STALL_FRACTION * tolerance
    _read_trial_gradient(batch, run, state, workspace, lane)
    if not is_first:
        _update_inverse_hessian(state, lane)
    for i in range(PARAMETER_COUNT):
        state[lane, _ANGLE, i] += state[lane, _STEP, i]
        state[lane, _GRADIENT, i] = state[lane, _TRIAL_GRADIENT, i]
        batch.point[run, i] = workspace.parameters[i, lane]
    batch.log_likelihood[run] = log_likelihood
    _compute_search_direction(state, lane)
    return bool(gain < tolerance and _compute_directional_derivative(state, lane) < tolerance)


@jit_inline
def _read_trial_gradient(
    batch: MultiStartBatch, run: int, state: Floats, workspace: Workspace, lane: int
) -> None:
    """Apply the chain rule from the gradient in the parameters to that in the angles."""
    for i in range(PARAMETER_COUNT):
        derivative, jacobian = workspace.gradient[i, lane], state[lane, _TRIAL_JACOBIAN, i]
        if i == GUESS and 1 - workspace.parameters[GUESS, lane] < batch.high[run, SLIP]:
            # The upper bound of slip is 1 - guess, so slip depends on guess.
            derivative -= workspace.gradient[SLIP, lane] * state[lane, _TRIAL_FRACTION, SLIP]
        state[lane, _TRIAL_GRADIENT, i] = derivative * jacobian if jacobian != 0 else 0.0


@jit_inline
def _update_inverse_hessian(state: Floats, lane: int) -> None:
    """Apply the BFGS update: H += rho * ((1 + rho * y'Hy) s s' - s (Hy)' - (Hy) s')."""
    s_dot_y = y_dot_h_y = 0.0
    for i in range(PARAMETER_COUNT):
        h_y_i = 0.0
        for j in range(PARAMETER_COUNT):
            y_j = state[lane, _GRADIENT, j] - state[lane, _TRIAL_GRADIENT, j]
            h_y_i += state[lane, _INVERSE_HESSIAN + i, j] * y_j
        y_i = state[lane, _GRADIENT, i] - state[lane, _TRIAL_GRADIENT, i]
        state[lane, _INVERSE_HESSIAN_Y, i] = h_y_i
        s_dot_y += state[lane, _STEP, i] * y_i
        y_dot_h_y += h_y_i * y_i
    rho = 1 / s_dot_y
    for i in range(PARAMETER_COUNT):
        for j in range(PARAMETER_COUNT):
            s_i, s_j = state[lane, _STEP, i], state[lane, _STEP, j]
            if s_dot_y > _MIN_CURVATURE:
                cross_terms = (
                    s_i * state[lane, _INVERSE_HESSIAN_Y, j]
                    + s_j * state[lane, _INVERSE_HESSIAN_Y, i]
                )
                correction = (1 + y_dot_h_y * rho) * s_i * s_j - cross_terms
                state[lane, _INVERSE_HESSIAN + i, j] += correction * rho
            else:
                # The curvature condition fails, so skip the update and lengthen the next step.
                state[lane, _INVERSE_HESSIAN + i, j] *= 2


@jit_inline
def _compute_search_direction(state: Floats, lane: int) -> None:
    """Set `step` to the quasi-Newton direction H g, with no component longer than _MAX_STEP."""
    max_component = _MAX_STEP
    for i in range(PARAMETER_COUNT):
        component = 0.0
        for j in range(PARAMETER_COUNT):
            component += state[lane, _INVERSE_HESSIAN + i, j] * state[lane, _GRADIENT, j]
        state[lane, _STEP, i] = component
        max_component = max(max_component, abs(component))
    _scale_step(state, lane, _MAX_STEP / max_component)


@jit_inline
def _compute_directional_derivative(state: Floats, lane: int) -> float:
    derivative = 0.0
    for i in range(PARAMETER_COUNT):
        derivative += state[lane, _GRADIENT, i] * state[lane, _STEP, i]
    return derivative


@jit_inline
def _scale_step(state: Floats, lane: int, factor: float) -> None:
    for i in range(PARAMETER_COUNT):
        state[lane, _STEP, i] *= factor


@jit_inline
def _is_near_better_run(
    batch: MultiStartBatch, run: int, started_count: int, radius: float
) -> bool:
    """Return whether a better run is within about `radius` radians, and so in the same basin."""
    for other in range(started_count):
        is_near = batch.log_likelihood[other] > batch.log_likelihood[run]
        for i in range(PARAMETER_COUNT):
            # To first order, a difference in angle is half_distance / sqrt(p * (1 - p)).
            midpoint = (batch.point[run, i] + batch.point[other, i]) / 2
            half_distance = batch.point[run, i] - midpoint
            threshold = radius * radius * (midpoint * (1 - midpoint) + 1e-4)
            is_near &= half_distance * half_distance < threshold
        if is_near:
            return True
    return False
