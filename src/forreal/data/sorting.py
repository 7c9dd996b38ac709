"""Stable argsorts built on numpy's integer sort, which is many times faster than `np.lexsort`."""

import numpy as np
import polars as pl

from forreal._utils.arrays import Floats, Ints
from forreal.data.ragged import gather_segments


def stable_argsort(keys: Ints) -> Ints:
    """Argsort `keys` in [0, 2**31). Each is packed with its row index, which breaks ties."""
    packed = keys.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(keys), dtype=np.int32)
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def compute_sort_indices(students: Ints, order: Floats | None) -> Ints | None:
    """Return the stable permutation that sorts by student and order, or None if already sorted."""
    is_boundary = students[1:] != students[:-1]
    run_offsets = np.flatnonzero(np.concatenate(([len(students) > 0], is_boundary)))
    run_students = students[run_offsets]
    is_grouped = len(run_offsets) == 0 or np.bincount(run_students).max() == 1
    if is_grouped and (order is None or (is_boundary | (order[1:] >= order[:-1])).all()):
        # Each student is one sorted run, so only whole runs need to move.
        if (run_students[1:] > run_students[:-1]).all():
            return None
        return gather_segments(np.append(run_offsets, len(students)), np.argsort(run_students))[0]
    del run_offsets, run_students, is_boundary  # reduces peak memory
    if order is None or (order[1:] >= order[:-1]).all():
        return stable_argsort(students)
    by_order = stable_argsort(_to_integer_keys(order))
    return by_order[stable_argsort(students[by_order])]


def _to_integer_keys(order: Floats) -> Ints:
    """Return integers in [0, 2**31) with the same ordering and ties as `order`."""
    minimum = order.min()
    if order.max() - minimum < 2**31 and (order == np.floor(order)).all():
        return np.asarray(order - minimum, np.int32)
    indices = np.argsort(order)
    sorted_order = order[indices]
    dense_ranks = np.zeros(len(order), np.int32)
    dense_ranks[indices[1:]] = np.cumsum(sorted_order[1:] != sorted_order[:-1], dtype=np.int32)
    return dense_ranks


def sort_by_source_row(frame: pl.DataFrame, source_row: Ints | None) -> pl.DataFrame:
    """Restore the source's row order in `frame`, which has one row for each row of a log."""
    if source_row is None or np.all(source_row[1:] >= source_row[:-1]):
        return frame
    return frame[np.argsort(source_row, kind="stable")]
