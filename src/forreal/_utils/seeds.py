"""Reproducible random number generators."""

from numbers import Integral

import numpy as np

from forreal.errors import InputError, format_option


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"{format_option('seed')} must be an integer, 0 or more, not {seed!r}.")


def create_rng(seed: int, *stream_keys: int) -> np.random.Generator:
    """Return a generator whose stream is independent for each combination of `stream_keys`."""
    check_seed(seed)
    return np.random.default_rng([seed, *stream_keys])
