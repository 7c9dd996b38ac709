"""The order profile: how much the position of each item varies between students."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from forreal._utils import parallel
from forreal._utils.arrays import Floats, Ints
from forreal.data.log import Log
from forreal.data.order_source import OrderSource, detect_order_source
from forreal.data.positions import compute_positions, select_first_attempts
from forreal.data.ragged import compute_offsets
from forreal.errors import InputError

# The tail probabilities of the letter values: fourths, eighths and so on.
LETTER_VALUE_TAILS = (1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)


@dataclass(frozen=True, repr=False, eq=False)
class OrderProfile:
    """Items sorted by median position, and the least-squares line of those medians on rank.

    The slope is near 0 for a random order, 1 for a fixed order, and NaN for a single item.
    If the order is unknown, the positions and the line are NaN, and the items are sorted by name.
    """

    name: str
    items: pl.Series
    median_position: Floats  # [items]
    letter_values: Floats  # [items, LETTER_VALUE_TAILS, 2]: the lower and the upper quantile
    item_student_counts: Ints  # [items]
    slope: float
    intercept: float
    student_count: int
    first_attempt_count: int
    excluded_count: int  # repeated attempts, and attempts without an item
    order_source: OrderSource

    @property
    def is_order_known(self) -> bool:
        return self.order_source is not OrderSource.UNKNOWN

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            {
                "item": self.items,
                "median_position": self.median_position,
                "lower_quartile": self.letter_values[:, 0, 0],
                "upper_quartile": self.letter_values[:, 0, 1],
                "students": self.item_student_counts,
            },
            nan_to_null=True,
        )

    def to_summary_row(self) -> dict[str, Any]:
        """Return the log's size and line, as in a row of the ordering paper's Table 1."""
        has_line = len(self.items) > 1 and self.is_order_known
        return {
            "log": self.name,
            "students": self.student_count,
            "item_count": len(self.items),
            "interactions": self.first_attempt_count,
            "slope": self.slope if has_line else None,
            "intercept": self.intercept if has_line else None,
        }

    def to_dict(self) -> dict[str, Any]:
        details = {
            "order_source": str(self.order_source),
            "left_out": self.excluded_count,
            "items": self.to_frame().to_dicts(),
        }
        return self.to_summary_row() | details


@dataclass(frozen=True, repr=False, eq=False)
class OrderProfiles:
    """The profiles of several logs, for comparison."""

    profiles: tuple[OrderProfile, ...]

    def to_frame(self) -> pl.DataFrame:
        rows = [profile.to_summary_row() for profile in self.profiles]
        return pl.DataFrame(rows, schema_overrides={"slope": pl.Float64, "intercept": pl.Float64})

    def to_dict(self) -> dict[str, Any]:
        return {"logs": [profile.to_dict() for profile in self.profiles]}


def compute_order_profile(log: Log, name: str = "log") -> OrderProfile:
    first_attempts = select_first_attempts(log)
    assert first_attempts.item is not None
    positions = _SortedPositions(first_attempts.item.codes, compute_positions(first_attempts))
    order = positions.compute_median_order()
    medians = positions.compute_quantile(0.5)[order]
    letter_values = [
        [positions.compute_quantile(tail), positions.compute_quantile(1 - tail)]
        for tail in LETTER_VALUE_TAILS
    ]
    slope, intercept = _fit_line_on_rank(medians)
    profile = OrderProfile(
        name=name,
        items=first_attempts.item.names.gather(order),
        median_position=medians,
        letter_values=np.array(letter_values).transpose(2, 0, 1)[order],
        item_student_counts=positions.counts[order],
        slope=slope,
        intercept=intercept,
        student_count=first_attempts.student.count,
        first_attempt_count=len(first_attempts),
        excluded_count=len(log.select_attempts()) - len(first_attempts),
        order_source=detect_order_source(log),
    )
    if profile.is_order_known:
        return profile
    return replace(
        profile,
        items=first_attempts.item.names,
        median_position=np.full_like(medians, np.nan),
        letter_values=np.full_like(profile.letter_values, np.nan),
        item_student_counts=positions.counts,
        slope=np.nan,
        intercept=np.nan,
    )


def compute_order_profiles(logs: Mapping[str, Log]) -> OrderProfiles:
    return OrderProfiles(tuple(parallel.parallel_map(_compute_named_profile, list(logs.items()))))


def _compute_named_profile(named_log: tuple[str, Log]) -> OrderProfile:
    name, log = named_log
    try:
        return compute_order_profile(log, name)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def compute_median_order(item: Ints, position: Floats) -> Ints:
    """Return the item codes by median position, from each first attempt's item and position."""
    return _SortedPositions(item, position).compute_median_order()


class _SortedPositions:
    """The positions sorted within each item, for grouped quantiles. Every item must occur."""

    def __init__(self, item: Ints, position: Floats) -> None:
        self.counts = np.bincount(item)
        self._offsets = compute_offsets(self.counts)[:-1]
        self._means = np.bincount(item, position) / self.counts
        # Mid-ranks are multiples of 0.5, so this composite key is exact and one sort suffices.
        self._key_shifts = np.arange(len(self.counts)) * (position.max() + 1)
        self._keys = self._key_shifts[item] + position
        self._keys.sort()

    def compute_quantile(self, probability: float) -> Floats:
        """Return each item's quantile, with linear interpolation as in `numpy.quantile`."""
        index = probability * (self.counts - 1)
        lower = self._keys[self._offsets + np.floor(index).astype(np.int64)] - self._key_shifts
        upper = self._keys[self._offsets + np.ceil(index).astype(np.int64)] - self._key_shifts
        return np.asarray(lower + (index % 1) * (upper - lower))

    def compute_median_order(self) -> Ints:
        """Sort by median position, then by mean position, then by descending student count."""
        return np.lexsort((-self.counts, self._means, self.compute_quantile(0.5)))


def _fit_line_on_rank(medians: Floats) -> tuple[float, float]:
    """Return the least-squares slope and intercept on the ranks 1, 2, ...

    Unlike `numpy.polyfit`, the closed form gives exactly (1, 0) for a fixed order.
    """
    if len(medians) < 2:
        return np.nan, np.nan
    mean_rank = (len(medians) + 1) / 2
    centered_rank = np.arange(1, len(medians) + 1) - mean_rank
    slope = float(np.sum(centered_rank * (medians - medians.mean())) / np.sum(centered_rank**2))
    return slope, float(medians.mean() - slope * mean_rank)
