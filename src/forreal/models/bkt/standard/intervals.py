"""95% profile-likelihood intervals, which remain valid at a bound.

An endpoint is where the likelihood root, sqrt(2 * (maximum - profile log-likelihood)), equals the
critical value. Each of the eight endpoints is found by secant extrapolation until it is bracketed,
and then by regula falsi. One evaluation of the profile fixes a parameter at a trial value and runs
BFGS on the others; the eight searches share the SIMD lanes.
"""

import math
from typing import Any

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_inline, jit_internal
from forreal.models.bkt.standard.bfgs import MultiStartBatch, allocate_batch, maximize_bfgs
from forreal.models.bkt.standard.box import GUESS, PARAMETER_COUNT, SLIP, Box, to_angle
from forreal.models.bkt.standard.information import (
    compute_critical_value,
    compute_information,
    compute_profile_tangent,
)
from forreal.models.bkt.standard.likelihood import Workspace
from forreal.models.bkt.standard.prefix_tree import PrefixTree

_ENDPOINT_COUNT = 2 * PARAMETER_COUNT  # endpoint 2i is parameter i's lower, and 2i + 1 its upper
_MAX_ITERATIONS = 30
_RESTART_COUNT = 4
_BFGS_TOLERANCE = 2e-3  # nats
_ROOT_TOLERANCE = 0.1  # the remaining distance is interpolated
_NOT_BRACKETED = -1.0

# The search for one endpoint. It works on `to_angle(parameter)`, in which the likelihood root is
# nearly linear. "Inner" and "outer" are the ends of the bracket, inside and outside the interval.
_ENDPOINT_SEARCH = np.dtype(
    [
        ("critical_value", np.float64),
        ("bound_angle", np.float64),  # the parameter's bound on this side
        ("trial_angle", np.float64),  # the current estimate of the endpoint
        ("inner_angle", np.float64),
        ("inner_root", np.float64),
        ("inner_point", np.float64, PARAMETER_COUNT),  # the profile's maximizer at inner_angle
        ("outer_angle", np.float64),
        ("outer_root", np.float64),  # or _NOT_BRACKETED
        ("is_active", np.bool_),
    ],
    align=True,
)
EndpointSearch = Any  # a record of dtype _ENDPOINT_SEARCH


@jit_internal
def compute_profile_intervals(
    tree: PrefixTree,
    workspace: Workspace,
    optima: MultiStartBatch,
    best_run: int,
    box: Box,
    is_multimodal: bool,
    intervals: Floats,
) -> None:
    """Fill `intervals`, of shape (4, 2), given the local `optima` of the multi-start fit.

    If `is_multimodal`, each endpoint is verified by restarts from distant initial points.
    """
    optimum, max_log_likelihood = optima.point[best_run], optima.log_likelihood[best_run]
    observed_information, score_covariance = compute_information(tree, workspace, optimum)
    searches = np.empty(_ENDPOINT_COUNT, _ENDPOINT_SEARCH)
    tangents = np.empty((PARAMETER_COUNT, PARAMETER_COUNT))
    for parameter in range(PARAMETER_COUNT):
        profile_information = compute_profile_tangent(
            observed_information, optimum, box, parameter, tangents[parameter]
        )
        critical_value = compute_critical_value(
            score_covariance, tangents[parameter], profile_information, tree.student_count
        )
        wald_half_width = critical_value / math.sqrt(max(profile_information, 1.0))
        for is_upper in range(2):
            search = searches[2 * parameter + is_upper]
            search.critical_value = critical_value
            _initialize_search(search, parameter, is_upper, optima, best_run, box, wald_half_width)

    batch = allocate_batch(_ENDPOINT_COUNT * _RESTART_COUNT)
    run_endpoints = np.zeros(_ENDPOINT_COUNT * _RESTART_COUNT, np.int64)
    needs_restarts = is_multimodal
    for _ in range(_MAX_ITERATIONS):
        run_count = _add_trial_runs(searches, tangents, box, batch, run_endpoints)
        is_restart = run_count == 0
        if is_restart:
            if not needs_restarts:
                break
            run_count = _add_restart_runs(searches, tree, box, batch, run_endpoints)
            needs_restarts = False
        maximize_bfgs(tree, workspace, batch, run_count, _BFGS_TOLERANCE, 0.0)
        for run in range(run_count):
            search = searches[run_endpoints[run]]
            root = _compute_likelihood_root(batch.log_likelihood[run], max_log_likelihood)
            if is_restart:
                if search.is_active or root > search.critical_value - _ROOT_TOLERANCE:
                    continue
                # Another mode is higher here, so the endpoint is farther out.
                search.outer_root, needs_restarts = _NOT_BRACKETED, True
            _update_bracket(search, root, batch.point[run])

    for endpoint in range(_ENDPOINT_COUNT):
        parameter, is_upper = endpoint // 2, endpoint % 2
        angle = searches[endpoint].trial_angle
        if angle == searches[endpoint].bound_angle:
            intervals[parameter, is_upper] = _get_bound(box, parameter, is_upper)
        else:
            intervals[parameter, is_upper] = math.sin(angle) ** 2


@jit_inline
def _compute_likelihood_root(log_likelihood: float, max_log_likelihood: float) -> float:
    return math.sqrt(2 * max(max_log_likelihood - log_likelihood, 0.0))


@jit_inline
def _get_bound(box: Box, parameter: int, is_upper: int) -> float:
    if not is_upper:
        return float(box.low[parameter])
    if parameter >= GUESS:
        complement = GUESS + SLIP - parameter  # slip for guess, and guess for slip
        return float(min(box.high[parameter], 1 - box.low[complement]))
    return float(box.high[parameter])


@jit_internal
def _initialize_search(
    search: EndpointSearch,
    parameter: int,
    is_upper: int,
    optima: MultiStartBatch,
    best_run: int,
    box: Box,
    initial_step: float,
) -> None:
    """Start from the outermost local optimum under the critical value, so as to include it."""
    sign, origin = 2 * is_upper - 1, best_run
    max_log_likelihood = optima.log_likelihood[best_run]
    for run in range(len(optima.log_likelihood)):
        is_farther = sign * (optima.point[run, parameter] - optima.point[origin, parameter]) > 0.01
        root = _compute_likelihood_root(optima.log_likelihood[run], max_log_likelihood)
        if is_farther and root < search.critical_value:
            origin = run
    for i in range(PARAMETER_COUNT):
        search.inner_point[i] = optima.point[origin, i]
    value, bound = optima.point[origin, parameter], _get_bound(box, parameter, is_upper)
    search.bound_angle, search.inner_angle = to_angle(bound), to_angle(value)
    search.inner_root = _compute_likelihood_root(optima.log_likelihood[origin], max_log_likelihood)
    search.outer_root = _NOT_BRACKETED
    search.is_active = sign * (bound - value) > 1e-7
    trial_angle = to_angle(value + sign * min(initial_step, 0.2, abs(bound - value)))
    search.trial_angle = trial_angle if search.is_active else search.bound_angle


@jit_internal
def _update_bracket(search: EndpointSearch, root: float, point: Floats) -> None:
    """Record the likelihood `root` and maximizer `point` at the trial angle; choose the next."""
    angle, critical_value = search.trial_angle, search.critical_value
    previous_angle, previous_root = search.inner_angle, search.inner_root
    if root > critical_value:
        search.outer_angle, search.outer_root = angle, root
    else:
        search.inner_angle, search.inner_root = angle, root
        for i in range(PARAMETER_COUNT):
            search.inner_point[i] = point[i]

    converged = abs(root - critical_value) < _ROOT_TOLERANCE
    if search.outer_root > 0:
        # Regula falsi, kept away from the bracket's ends so that the bracket shrinks.
        fraction = (critical_value - search.inner_root) / (search.outer_root - search.inner_root)
        bracket_width = search.outer_angle - search.inner_angle
        if not converged:
            fraction = min(max(fraction, 0.1), 0.95)
        search.trial_angle = search.inner_angle + bracket_width * fraction
        search.is_active = not converged and abs(bracket_width) > 1e-4
    else:
        # Secant extrapolation, by at most three times the previous step.
        step_ratio = min((critical_value - root) / max(root - previous_root, 1e-9), 3.0)
        step = (angle - previous_angle) * step_ratio
        exceeds_bound = abs(step) >= abs(search.bound_angle - angle)
        search.trial_angle = search.bound_angle if exceeds_bound else angle + step
        search.is_active = not converged and angle != search.bound_angle


@jit_inline
def _set_profile_bounds(
    batch: MultiStartBatch, run: int, box: Box, parameter: int, value: float
) -> None:
    """Constrain a run to `box`, with `parameter` fixed at `value`."""
    for i in range(PARAMETER_COUNT):
        batch.low[run, i], batch.high[run, i] = box.low[i], box.high[i]
    batch.low[run, parameter] = batch.high[run, parameter] = batch.point[run, parameter] = value


@jit_inline
def _add_trial_runs(
    searches: EndpointSearch,
    tangents: Floats,
    box: Box,
    batch: MultiStartBatch,
    run_endpoints: Ints,
) -> int:
    """Add a run for each active search, warm-started along the tangent; return the run count."""
    run_count = 0
    for endpoint in range(_ENDPOINT_COUNT):
        search = searches[endpoint]
        if search.is_active:
            parameter, value = endpoint // 2, math.sin(search.trial_angle) ** 2
            shift = value - search.inner_point[parameter]
            for i in range(PARAMETER_COUNT):
                origin = search.inner_point[i]
                extrapolated = origin + shift * tangents[parameter, i]
                # Extrapolate at most halfway to 0 or 1.
                batch.point[run_count, i] = min(max(extrapolated, origin / 2), (1 + origin) / 2)
            _set_profile_bounds(batch, run_count, box, parameter, value)
            run_endpoints[run_count] = endpoint
            run_count += 1
    return run_count


@jit_inline
def _add_restart_runs(
    searches: EndpointSearch,
    tree: PrefixTree,
    box: Box,
    batch: MultiStartBatch,
    run_endpoints: Ints,
) -> int:
    """Add cold-started runs at each endpoint that is not a bound; return the run count."""
    accuracy = tree.correct_count / (tree.correct_count + tree.incorrect_count)
    initial_points = (
        (0.99, 0.5, accuracy / 2, 1 - accuracy),  # all students start in the known state
        (0.01, 0.01, accuracy, (1 - accuracy) / 2),  # all stay in the unknown state
        (0.05, 0.8, accuracy / 2, 1 - accuracy),  # all learn after one answer
        (0.6, 0.1, accuracy / 2, (1 - accuracy) / 2),
    )
    run_count = 0
    for endpoint in range(_ENDPOINT_COUNT):
        search = searches[endpoint]
        if search.trial_angle != search.bound_angle:
            value = math.sin(search.trial_angle) ** 2
            for restart in range(_RESTART_COUNT):
                for i in range(PARAMETER_COUNT):
                    batch.point[run_count, i] = initial_points[restart][i]
                _set_profile_bounds(batch, run_count, box, endpoint // 2, value)
                run_endpoints[run_count] = endpoint
                run_count += 1
    return run_count
