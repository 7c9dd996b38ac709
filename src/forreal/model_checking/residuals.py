"""Residuals summed within groups: z-scores for the test, and group means for its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forreal._utils.arrays import Floats
from forreal._utils.jit import jit_inline
from forreal.model_checking.groups import Group, Quantity
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult
from forreal.model_checking.results import Curve

# The columns of a table of group sums.
SUM_COLUMN_COUNT = 4
COUNT, OBSERVED, EXPECTED, VARIANCE = range(SUM_COLUMN_COUNT)

# Added to each group's variance, so that one outlier in a small group gives no large z-score.
VARIANCE_OFFSET = 2.0
CORRELATION_VARIANCE_OFFSET = 0.04  # the same, for sums whose weights are themselves residuals
MIN_REPORTED_GROUP_SIZE = 10  # smaller groups are not plotted, and are quoted only as a fallback
BAND_Z = 1.96  # the half-width of a pointwise 95% band, in standard deviations


@jit_inline
def add_observation(
    sums: Floats, group: int, observed: float, expected: float, variance: float
) -> None:
    """Add one observation to row `group` of `sums` (groups, SUM_COLUMN_COUNT or more)."""
    row = np.uint64(group)  # an unsigned index needs no wraparound check
    sums[row, COUNT] += 1.0
    sums[row, OBSERVED] += observed
    sums[row, EXPECTED] += expected
    sums[row, VARIANCE] += variance


@jit_inline
def add_answer(sums: Floats, group: int, answer: int, probability: float) -> None:
    """As `add_observation`, for a Bernoulli `answer` that is 1 with `probability`."""
    add_observation(sums, group, answer, probability, probability * (1 - probability))


@dataclass(frozen=True, eq=False)
class GroupSums:
    """Per group: the COUNT of observations, their OBSERVED and EXPECTED sums, and the VARIANCE."""

    sums: Floats  # (groups, SUM_COLUMN_COUNT), or (data sets, groups, SUM_COLUMN_COUNT)

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(self.sums[..., VARIANCE] + VARIANCE_OFFSET)

    @property
    def z_scores(self) -> Floats:
        residuals = self.sums[..., OBSERVED] - self.sums[..., EXPECTED]
        return np.asarray(residuals / self.standard_errors)

    def compute_means(self, result: MaxStatisticResult) -> "GroupMeans":
        """Convert to group means. `z_scores` must be the leading statistics of `result`.

        A group's expected mean is the model's prediction for its observed attempts plus the
        replicates' mean residual in that group. It is thus conditional on the observed histories.
        """
        groups = slice(len(self.sums))
        divisors = self.sums[:, COUNT].clip(min=1)
        replicate_residuals = result.replicate_means[groups] * self.standard_errors
        return GroupMeans(
            counts=self.sums[:, COUNT],
            observed=self.sums[:, OBSERVED] / divisors,
            expected=(self.sums[:, EXPECTED] + replicate_residuals) / divisors,
            half_widths=BAND_Z * result.replicate_sds[groups] * self.standard_errors / divisors,
            z_scores=result.z_scores[groups],
        )


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Arrays of shape (groups,). The 95% band is `expected` plus or minus `half_widths`."""

    counts: Floats
    observed: Floats
    expected: Floats
    half_widths: Floats
    z_scores: Floats

    def find_largest_deviation(self, columns: slice, signs: Sequence[int] | None = None) -> int:
        """Return the index of the group in `columns` with the largest absolute z-score.

        Groups of MIN_REPORTED_GROUP_SIZE or more take precedence, then non-empty ones. With
        `signs`, each z-score is multiplied by its sign instead.
        """
        z_scores, counts = self.z_scores[columns], self.counts[columns]
        deviations = np.abs(z_scores) if signs is None else z_scores * signs
        order = np.lexsort((deviations, counts > 0, counts >= MIN_REPORTED_GROUP_SIZE))
        return int(columns.start + order[-1])

    def build_curve(self, quantity: Quantity, groups: Sequence[Group], columns: slice) -> Curve:
        """Build the curve over `columns`, without the small groups. `groups` lists all groups."""
        is_reported = self.counts[columns] >= MIN_REPORTED_GROUP_SIZE
        indices = columns.start + np.flatnonzero(is_reported)
        expected, half_widths = self.expected[indices], self.half_widths[indices]
        band = np.array([expected, expected - half_widths, expected + half_widths])
        if quantity.is_proportion:
            band = band.clip(0, 1)
        reported_groups = tuple(groups[index] for index in indices.tolist())
        return Curve(quantity, reported_groups, self.observed[indices], *band)
