"""Integer codes for positions, and opportunities (positions within a skill)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal._utils.jit import jit_cached

MAX_EXACT_POSITION = 128  # later positions are binned geometrically, in bins about 1% wide


@dataclass(frozen=True, eq=False)
class PositionCodes:
    """Dictionary-encoded positions: row i is at position `values[codes[i]]`."""

    codes: Ints  # [rows], int32
    values: Floats  # ascending

    @classmethod
    def from_positions(cls, position: Floats) -> Self:
        doubled = (2 * position).astype(np.int32)  # a mid-rank is a multiple of 0.5
        distinct = np.flatnonzero(np.bincount(doubled))
        values, bin_codes = np.unique(_bin_positions(distinct / 2), return_inverse=True)
        lookup = np.zeros(distinct[-1] + 1, np.int32)
        lookup[distinct] = bin_codes
        return cls(lookup[doubled], values)


def _bin_positions(position: Floats) -> Floats:
    bin_index = np.round(MAX_EXACT_POSITION * np.log(position / MAX_EXACT_POSITION))
    bin_center = np.round(MAX_EXACT_POSITION * math.e ** (bin_index / MAX_EXACT_POSITION))
    return np.where(bin_index > 0, bin_center, position)


def count_opportunities(offsets: Ints, position: Floats, skill: Ints) -> Floats:
    """Return each row's 1-based rank among its student's rows of the same skill, [rows].

    `offsets` is [students + 1]. Rows with equal `position` get their mid-rank.
    """
    opportunity = np.empty(len(skill))
    earlier_counts, tied_counts = np.zeros((2, int(skill.max()) + 1))
    _count_opportunities(offsets, position, skill, earlier_counts, tied_counts, opportunity)
    return opportunity


@jit_cached
def _count_opportunities(
    offsets: Ints,
    position: Floats,
    skill: Ints,
    earlier_counts: Floats,
    tied_counts: Floats,
    opportunity: Floats,
) -> None:
    """Fill `opportunity` [rows]. The two counts are zeroed work arrays of shape [skills]."""
    for student in range(len(offsets) - 1):
        run_start, stop = offsets[student], offsets[student + 1]
        while run_start < stop:
            run_stop = run_start
            while run_stop < stop and position[run_stop] == position[run_start]:
                tied_counts[skill[run_stop]] += 1
                run_stop += 1
            for row in range(run_start, run_stop):
                opportunity[row] = earlier_counts[skill[row]] + (tied_counts[skill[row]] + 1) / 2
            for row in range(run_start, run_stop):
                earlier_counts[skill[row]] += 1
                tied_counts[skill[row]] = 0
            run_start = run_stop
        for row in range(offsets[student], stop):
            earlier_counts[skill[row]] = 0


def compress_codes(codes: Ints) -> tuple[Ints, Ints]:
    """Renumber `codes` from 0 without gaps. Return the new codes, and the old code of each."""
    if codes.max() > 8 * len(codes) + 1_000_000:  # too sparse for a lookup table
        old_codes, new_codes = np.unique(codes, return_inverse=True)
        return new_codes.astype(np.int32), old_codes
    is_used = np.zeros(int(codes.max()) + 1, np.bool_)
    is_used[codes] = True
    return (np.cumsum(is_used, dtype=np.int32) - 1)[codes], np.flatnonzero(is_used)
