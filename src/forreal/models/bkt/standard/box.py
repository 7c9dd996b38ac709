"""Box constraints on the four parameters, and the angle transform that removes them.

The optimizer works on unconstrained angles: `parameter = low + width * sin(angle) ** 2`. Unlike a
logit, this transform reaches both bounds.
"""

import math
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_inline

PARAMETERS = ("prior", "learn", "guess", "slip")
PARAMETER_COUNT = len(PARAMETERS)
PRIOR, LEARN, GUESS, SLIP = range(PARAMETER_COUNT)

BOUND_TOLERANCE = 1e-4  # a bound is active if the estimate is closer to it than this


class Box(NamedTuple):
    """Bounds of shape (4,), in addition to guess + slip <= 1. Equal bounds fix a parameter."""

    low: Floats
    high: Floats

    @property
    def free_parameter_count(self) -> int:
        return int(np.count_nonzero(self.low < self.high))


UNIT_BOX = Box(np.zeros(PARAMETER_COUNT), np.ones(PARAMETER_COUNT))


@jit_inline
def compute_width(parameter: int, low: Floats, high: Floats, run: int, guess: float) -> float:
    """Return the width of a parameter's feasible range. For slip it depends on `guess`.

    `low` and `high` have shape (run_count, 4).
    """
    upper_bound = high[run, parameter]
    if parameter == GUESS:
        upper_bound = min(upper_bound, 1 - low[run, SLIP])
    elif parameter == SLIP:
        upper_bound = min(upper_bound, 1 - guess)
    return float(max(upper_bound - low[run, parameter], 0.0))


@jit_inline
def to_angle(fraction: float) -> float:
    """Invert `fraction = sin(angle) ** 2`, after clipping `fraction` to [0, 1]."""
    return math.asin(math.sqrt(min(max(fraction, 0.0), 1.0)))
