"""Ragged arrays in CSR layout: segment i is `values[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from forreal._utils.arrays import Ints


def compute_offsets(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)])


def get_segment_indices(offsets: Ints) -> Ints:
    """Return each value's index within its segment."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def gather_segments(offsets: Ints, segments: Ints) -> tuple[Ints, Ints]:
    """Return the indices of the values of `segments`, in that order, and their new offsets."""
    lengths = np.diff(offsets)[segments]
    new_offsets = compute_offsets(lengths)
    indices = np.repeat(offsets[segments] - new_offsets[:-1], lengths)
    indices += np.arange(len(indices), dtype=np.int32)
    return indices, new_offsets
