"""Two-dimensional slices and averages of a skill's log-likelihood under standard BKT."""

import math
from itertools import combinations
from typing import Literal, NamedTuple, get_args

import numpy as np

from forreal._utils import limits
from forreal._utils.arrays import Floats
from forreal.data.sequences import AnswerSequences
from forreal.errors import InputError, format_option
from forreal.models.bkt.standard.multistart import compute_log_likelihoods

DEFAULT_STEP = 0.04  # the grid spacing of the BKT paper
PARAMETER_COUNT = 4  # prior, learn, guess and slip
PARAMETER_PAIRS = tuple(combinations(range(PARAMETER_COUNT), 2))
_SUBSCRIPTS = "plgs"  # the axes of the grid, for `np.einsum`

LandscapeKind = Literal["slices", "averages", "slice-differences", "average-differences"]
LANDSCAPE_KINDS: tuple[LandscapeKind, ...] = get_args(LandscapeKind)


class Surfaces(NamedTuple):
    """A panel per pair of parameters. Leading axes, if any, index replicates."""

    slices: Floats  # (..., pairs, values, values): the other two are at the observed data's fit
    averages: Floats  # (..., pairs, values, values): the mean over the other two
    log_likelihood_at_fit: Floats  # (...): the log-likelihood with all four parameters at that fit


def build_grid_values(step: float) -> Floats:
    """Return the midpoints of the intervals of width `step` between 0 and 1."""
    option = format_option("step")
    if not 0 < step <= 0.5:
        raise InputError(f"{option} must be above 0 and at most 0.5, not {step:g}.")
    value_count = math.ceil(1 / max(step, 1e-6) - 0.5 - 1e-9)
    limits.GRID_POINTS.check(
        value_count**PARAMETER_COUNT, f"{format_option('step', step)} gives", "Use a larger step."
    )
    return ((np.arange(value_count) + 0.5) * step).round(12)


def compute_surfaces(
    sequences: AnswerSequences, grid: Floats, grid_values: Floats, fitted_values: Floats
) -> Surfaces:
    """`grid` is the log-likelihood of `sequences` at every combination of `grid_values`."""
    value_count = len(grid_values)
    points = np.tile(fitted_values, (len(PARAMETER_PAIRS), value_count, value_count, 1))
    averages = []
    for pair, (first, second) in enumerate(PARAMETER_PAIRS):
        points[pair, :, :, first] = grid_values[:, None]
        points[pair, :, :, second] = grid_values
        totals = np.einsum(f"{_SUBSCRIPTS}->{_SUBSCRIPTS[first]}{_SUBSCRIPTS[second]}", grid)
        averages.append(totals / value_count**2)
    slices = compute_log_likelihoods(sequences, points.reshape(-1, PARAMETER_COUNT))
    at_fit = compute_log_likelihoods(sequences, fitted_values[None])[0]
    return Surfaces(slices.reshape(points.shape[:-1]), np.array(averages), at_fit)


def find_maxima(panels: Floats, grid_values: Floats) -> Floats:
    """Return the parameter values (..., 2) of the maximum of each panel (..., values, values)."""
    flat_indices = panels.reshape(*panels.shape[:-2], -1).argmax(axis=-1)
    return np.asarray(grid_values[np.stack(np.divmod(flat_indices, len(grid_values)), axis=-1)])


def find_peaks(panel: Floats, grid_values: Floats, prominence: float) -> Floats:
    """Return the parameter values (peaks, 2) of the prominent local maxima, in decreasing order.

    A maximum counts if every path to a larger value first drops by `prominence` or more.
    """
    from scipy import ndimage

    local_maxima = np.argwhere(panel == ndimage.maximum_filter(panel, 3))
    peaks = []
    for index in sorted(map(tuple, local_maxima), key=lambda index: -panel[index]):
        components, _ = ndimage.label(panel > panel[index] - prominence, np.ones((3, 3)))
        if panel[components == components[index]].max() <= panel[index]:
            peaks.append(index)
    return np.asarray(grid_values[np.array(peaks)])
