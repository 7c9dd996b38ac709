"""Corrections for multiple testing."""

import numpy as np

from forreal._utils.arrays import Floats


def compute_q_values(p_values: Floats) -> Floats:
    """Return the smallest false discovery rate at which Benjamini-Hochberg rejects each test.

    `scipy.stats.false_discovery_control` is equivalent, but its import costs more than a check.
    """
    order = np.argsort(p_values)
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return q_values
