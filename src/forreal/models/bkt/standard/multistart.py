"""Maximum-likelihood estimation of standard BKT by multi-start BFGS."""

from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached, jit_internal
from forreal._utils.simd import LANE_COUNT
from forreal.data.sequences import AnswerSequences
from forreal.models.bkt.standard.bfgs import MultiStartBatch, allocate_batch, maximize_bfgs
from forreal.models.bkt.standard.box import GUESS, LEARN, PARAMETER_COUNT, SLIP, UNIT_BOX, Box
from forreal.models.bkt.standard.intervals import compute_profile_intervals
from forreal.models.bkt.standard.likelihood import allocate_workspace, run_forward_pass
from forreal.models.bkt.standard.prefix_tree import build_prefix_tree

MIN_OPTIMUM_DISTANCE = 0.1  # two local optima are distinct if some parameter differs by this much

_TOLERANCE = 1e-6  # nats
_MERGE_RADIUS = 0.03  # radians; runs that come this close converge to the same optimum
_MULTIMODAL_MARGIN = 6.0  # nats; a local optimum further below the best cannot affect an interval


def _build_start_fractions() -> Floats:
    """Return the 16 initial points, as fractions of each parameter's range.

    There is one for each common type of optimum, then a Latin hypercube of 12 that is log-uniform
    in learn and slip.
    """
    common_optima = [
        [0.6, 0.1, 0.2, 0.25],
        [0.1, 0.01, 0.55, 0.005],
        [0.05, 0.8, 0.4, 0.4],
        [0.85, 0.005, 0.03, 0.3],
    ]
    hypercube = (np.arange(1, 13)[:, None] * [1, 5, 3, 11] % 13 - 0.5) / 12
    hypercube[:, LEARN] = 0.002 ** hypercube[:, LEARN]
    hypercube[:, SLIP] = 0.005 ** hypercube[:, SLIP]
    return np.vstack([common_optima, hypercube])


_START_FRACTIONS = _build_start_fractions()


class Optima(NamedTuple):
    """The output buffers of the compiled optimizer, with one row per skill."""

    parameters: Floats  # (skill_count, 4)
    log_likelihood: Floats
    converged: Bools
    second_log_likelihood: Floats  # of the best distinct local optimum; -inf if there is none
    intervals: Floats  # (skill_count, 4, 2); NaN unless requested


def maximize_likelihood(
    sequences: AnswerSequences,
    box: Box = UNIT_BOX,
    warm_start: Floats | None = None,
    with_intervals: bool = False,
) -> Optima:
    """Fit every skill on the calling thread.

    `warm_start`, of shape (4,), is a point near the optimum. With it, 8 initial points replace 16.
    """
    skill_count = sequences.skill_count
    optima = Optima(
        parameters=np.empty((skill_count, PARAMETER_COUNT)),
        log_likelihood=np.empty(skill_count),
        converged=np.empty(skill_count, np.bool_),
        second_log_likelihood=np.full(skill_count, -np.inf),
        intervals=np.full((skill_count, PARAMETER_COUNT, 2), np.nan),
    )
    box = Box(np.array(box.low, np.float64), np.array(box.high, np.float64))
    initial_points = _scale_to_box(_START_FRACTIONS, box)
    if warm_start is not None:
        initial_points = np.vstack([warm_start, initial_points[:4], initial_points[5::4]])
    _maximize_skills(*sequences.get_arrays(), box, initial_points, with_intervals, optima)
    return optima


def _scale_to_box(fractions: Floats, box: Box) -> Floats:
    """Map fractions of each parameter's range to points in `box` with guess + slip <= 1."""
    low, high = box
    points = low + fractions * (high - low)
    max_guess = min(high[GUESS], 1 - low[SLIP])
    points[:, GUESS] = low[GUESS] + fractions[:, GUESS] * (max_guess - low[GUESS])
    max_slip = np.minimum(high[SLIP], 1 - points[:, GUESS])
    points[:, SLIP] = low[SLIP] + fractions[:, SLIP] * (max_slip - low[SLIP])
    return points


@jit_cached
def _maximize_skills(
    answers: Ints,
    offsets: Ints,
    skill_offsets: Ints,
    box: Box,
    initial_points: Floats,
    with_intervals: bool,
    optima: Optima,
) -> None:
    """Fill `optima` for the arrays of an AnswerSequences, from `initial_points` (run_count, 4)."""
    run_count = len(initial_points)
    batch = allocate_batch(run_count)
    for skill in range(len(skill_offsets) - 1):
        sequence_offsets = offsets[skill_offsets[skill] : skill_offsets[skill + 1] + 1]
        tree = build_prefix_tree(answers, sequence_offsets)
        workspace = allocate_workspace(tree)
        for run in range(run_count):
            for i in range(PARAMETER_COUNT):
                batch.point[run, i] = initial_points[run, i]
                batch.low[run, i], batch.high[run, i] = box.low[i], box.high[i]
        maximize_bfgs(tree, workspace, batch, run_count, _TOLERANCE, _MERGE_RADIUS)
        best_run = _record_optimum(batch, skill, optima)
        if with_intervals:
            margin = optima.log_likelihood[skill] - optima.second_log_likelihood[skill]
            is_multimodal = margin < _MULTIMODAL_MARGIN
            compute_profile_intervals(
                tree, workspace, batch, best_run, box, is_multimodal, optima.intervals[skill]
            )


@jit_internal
def _record_optimum(batch: MultiStartBatch, skill: int, optima: Optima) -> int:
    """Write the best and second-best local optima of `batch` to `optima`; return the best run."""
    log_likelihoods, best_run = batch.log_likelihood, 0
    for run in range(len(log_likelihoods)):
        if log_likelihoods[run] > log_likelihoods[best_run]:
            best_run = run
    optima.log_likelihood[skill] = log_likelihoods[best_run]
    optima.converged[skill] = batch.converged[best_run]
    for i in range(PARAMETER_COUNT):
        optima.parameters[skill, i] = batch.point[best_run, i]

    for run in range(len(log_likelihoods)):
        distance = 0.0
        for i in range(PARAMETER_COUNT):
            distance = max(distance, abs(batch.point[run, i] - batch.point[best_run, i]))
        is_distinct = distance >= MIN_OPTIMUM_DISTANCE
        if is_distinct and log_likelihoods[run] > optima.second_log_likelihood[skill]:
            optima.second_log_likelihood[skill] = log_likelihoods[run]
    return best_run


def compute_log_likelihoods(sequences: AnswerSequences, parameters: Floats) -> Floats:
    """Return one skill's log-likelihood at each row of `parameters`, of shape (point_count, 4)."""
    answers, offsets, _ = sequences.get_arrays()
    return _evaluate_points(answers, offsets, np.array(parameters, np.float64, order="C"))


@jit_cached
def _evaluate_points(answers: Ints, offsets: Ints, points: Floats) -> Floats:
    tree = build_prefix_tree(answers, offsets)
    workspace = allocate_workspace(tree)
    point_count = len(points)
    log_likelihoods = np.empty(point_count)
    for start in range(0, point_count, LANE_COUNT):
        for lane in range(LANE_COUNT):
            for i in range(PARAMETER_COUNT):
                workspace.parameters[i, lane] = points[min(start + lane, point_count - 1), i]
        run_forward_pass(tree, workspace)
        for lane in range(min(LANE_COUNT, point_count - start)):
            log_likelihoods[start + lane] = workspace.log_likelihood[0, lane]
    return log_likelihoods
