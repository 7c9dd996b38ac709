"""Sequential stopping: draw replicates in rounds, until each test's decision is resolved.

A decision is resolved when the Benjamini-Hochberg procedure gives the same answer at the lower and
the upper confidence bounds of the Monte Carlo p-values. A test that reaches its replicate limit
stops unresolved, and is decided by its p-value.

The rule borrows from two methods and has the guarantees of neither, since its bounds are
approximate. Its false-alarm rate is measured instead; see docs/validation/realism.md.

References
----------
Besag and Clifford (1991), Sequential Monte Carlo p-values, Biometrika 78: stopping at a fixed
number of exceedances.
Gandy and Hahn (2014), MMCTest: a safe algorithm for implementing multiple Monte Carlo tests,
Scandinavian Journal of Statistics 41: applying the procedure to confidence bounds.
"""

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.model_checking.results import SIGNIFICANCE_LEVEL, TestMetadata
from forreal.stats.multiple_testing import compute_q_values

ROUND_TOTALS = (49, 99, 199, 499, 999)  # cumulative replicate counts; later rounds double them
MIN_REPLICATES_WITHOUT_EXCEEDANCE = 199
MIN_EXCEEDANCES = 10  # gives the p-value a relative standard error of about one third

DEFAULT_MAX_REPLICATES = 999
EXPENSIVE_MAX_REPLICATES = 199
EXPENSIVE_REPLICATE_COST = 200_000  # in answers
ITEM_EFFECT_COST = 10  # refitting one item effect takes as long as this number of answers

# The square root of a Poisson count has a standard deviation of 0.5, so this is 2.6 of them.
SQRT_COUNT_MARGIN = 1.3


def get_next_round_total(replicate_count: int) -> int:
    """Return the cumulative replicate count of the round that follows `replicate_count`."""
    later_totals = (total for total in ROUND_TOTALS if total > replicate_count)
    return next(later_totals, 2 * replicate_count + 1)


def estimate_replicate_cost(metadata: TestMetadata) -> int:
    """Return the cost of simulating and refitting one replicate, in answers."""
    return metadata.answer_count + ITEM_EFFECT_COST * metadata.item_effect_count


def needs_more_replicates(exceedance_counts: Ints, replicate_counts: Ints, costs: Ints) -> Bools:
    """Return which tests continue to the next round. Every array has the shape (tests,)."""
    roots = np.sqrt(exceedance_counts)
    lower_bounds = (roots - SQRT_COUNT_MARGIN).clip(min=0) ** 2 / replicate_counts
    p_values = (exceedance_counts + 1) / (replicate_counts + 1)
    upper_bounds = (np.hypot(roots, 1) + SQRT_COUNT_MARGIN) ** 2 / replicate_counts
    may_reject, must_reject = _is_rejected(lower_bounds), _is_rejected(upper_bounds)

    is_precise = exceedance_counts >= MIN_EXCEEDANCES
    is_negligible = (exceedance_counts == 0) & (
        replicate_counts >= MIN_REPLICATES_WITHOUT_EXCEEDANCE
    )
    is_resolved = (is_precise & ~may_reject) | (must_reject & (is_precise | is_negligible))

    max_counts = np.where(
        costs > EXPENSIVE_REPLICATE_COST, EXPENSIVE_MAX_REPLICATES, DEFAULT_MAX_REPLICATES
    )
    # A single rejection among m tests needs p <= level / m, and so over m / level replicates.
    extended_max_count = 3 * len(replicate_counts) / SIGNIFICANCE_LEVEL
    is_limited_by_resolution = may_reject & ~_is_rejected(p_values) & ~is_precise
    max_counts = np.where(
        is_limited_by_resolution, np.maximum(max_counts, extended_max_count), max_counts
    )
    return np.asarray(~is_resolved & (replicate_counts < max_counts))


def _is_rejected(p_values: Floats) -> Bools:
    return compute_q_values(p_values) <= SIGNIFICANCE_LEVEL
