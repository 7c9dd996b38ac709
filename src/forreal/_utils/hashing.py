"""Content hashes, which make seeds and row orders independent of the ids in a log."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forreal._utils.arrays import Ints

Hashes = NDArray[np.uint64]

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


def hash_arrays(*arrays: NDArray[Any]) -> int:
    """Return a 64-bit hash of the bytes of `arrays`."""
    digest = hashlib.blake2b(digest_size=8)
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return int.from_bytes(digest.digest())


def hash_integers(values: Ints) -> Hashes:
    """Hash each value with the SplitMix64 output function."""
    bits = values.astype(np.uint64) + GOLDEN_GAMMA
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
