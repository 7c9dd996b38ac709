"""Shifts of probabilities on the logit scale, without overflow."""

import numpy as np

from forreal._utils.arrays import Floats

MAX_LOG_ODDS_RATIO = 700.0  # exp overflows float64 above 709


def compute_odds_ratio(log_odds_ratio: Floats) -> Floats:
    return np.exp(np.clip(log_odds_ratio, -MAX_LOG_ODDS_RATIO, MAX_LOG_ODDS_RATIO))


def shift_logit(probability: float, shift: Floats) -> Floats:
    """Return expit(logit(`probability`) + `shift`). A probability of 0 or 1 is unchanged."""
    weight = probability * compute_odds_ratio(shift)
    return weight / (weight + (1 - probability))
