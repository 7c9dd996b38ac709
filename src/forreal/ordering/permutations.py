"""Samplers of item orders. Each returns an int32 array [students, items]."""

import math

import numpy as np
from numpy.random import Generator

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached, jit_internal


def sample_permutations(item_count: int, student_count: int, rng: Generator) -> Ints:
    """Return independent uniform permutations."""
    identity = np.arange(item_count, dtype=np.int32)
    return shuffle_within_groups(identity, np.zeros(item_count), student_count, rng)


def sample_sorted_orders(sort_keys: Floats, student_count: int, rng: Generator) -> Ints:
    """Return the items by ascending key, with NaN first and ties shuffled per student."""
    sort_keys = np.where(np.isnan(sort_keys), -np.inf, sort_keys)
    order = np.argsort(sort_keys, kind="stable").astype(np.int32)
    return shuffle_within_groups(order, sort_keys[order], student_count, rng)


def shuffle_within_groups(
    order: Ints, group_keys: Floats, student_count: int, rng: Generator
) -> Ints:
    """Return copies of `order`, each shuffled within the runs of equal, sorted `group_keys`."""
    orders = np.empty((student_count, len(order)), np.int32)
    if (group_keys[1:] == group_keys[:-1]).any():
        group_offset = np.searchsorted(group_keys, group_keys)
        _shuffle_groups(order, group_offset, _draw_random_bits(orders.shape, rng), orders)
    else:
        orders[:] = order
    return orders


def shuffle_within_window(order: Ints, width: int, student_count: int, rng: Generator) -> Ints:
    """Return orders that draw each next item from the first `width` remaining in `order`."""
    orders = np.tile(order, (student_count, 1))
    _shuffle_window(width, _draw_random_bits(orders.shape, rng), orders)
    return orders


def _draw_random_bits(shape: tuple[int, ...], rng: Generator) -> Ints:
    """Return uniform uint32 values. Drawing them in bulk halves the time of a shuffle."""
    count = math.prod(shape)
    return rng.bit_generator.random_raw(count // 2 + 1).view(np.uint32)[:count].reshape(shape)


@jit_internal
def _map_to_range(random_bits: int, stop: int) -> int:
    """Map a uniform uint32 to an integer in [0, stop) by multiply-shift."""
    return (random_bits * stop) >> 32


@jit_cached
def _shuffle_groups(order: Ints, group_offset: Ints, random_bits: Ints, orders: Ints) -> None:
    """Apply the inside-out Fisher-Yates shuffle to each group of `order`.

    Shapes: `order` and `group_offset` (the first index of each index's group) [items];
    `random_bits` and the output `orders` [students, items].
    """
    for student in range(len(orders)):
        row = orders[student]
        for index in range(len(order)):
            offset = group_offset[index]
            swap_index = offset + _map_to_range(random_bits[student, index], index - offset + 1)
            row[index] = row[swap_index]
            row[swap_index] = order[index]


@jit_cached
def _shuffle_window(width: int, random_bits: Ints, orders: Ints) -> None:
    """Apply a Fisher-Yates shuffle whose swaps are limited to the next `width` indices.

    Shapes: `random_bits` and `orders` [students, items]. `orders` is modified in place.
    """
    item_count = orders.shape[1]
    for student in range(len(orders)):
        row = orders[student]
        # Invariant: row[index:index + width] holds the first `width` remaining items.
        for index in range(item_count):
            window_size = min(width, item_count - index)
            swap_index = index + _map_to_range(random_bits[student, index], window_size)
            row[index], row[swap_index] = row[swap_index], row[index]
