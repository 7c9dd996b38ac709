"""The max-statistic Monte Carlo p-value over several families of statistics.

Each family is reduced to one z-score, and the test statistic is the maximum of these. Every step
treats the observed data set like any replicate. If it is exchangeable with them, its rank is
therefore uniform, whatever the distribution and the correlation of the statistics.

References
----------
Westfall and Young (1993), Resampling-Based Multiple Testing: the single-step maxT adjustment.
Davison and Hinkley (1997), Bootstrap Methods and Their Application, chapter 4: Monte Carlo tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forreal._utils.arrays import Floats

# A statistic that the fit determines has almost no variance between replicates. Without this
# offset, differences within the optimizer's tolerance would give large z-scores.
REPLICATE_VARIANCE_OFFSET = 0.02
# A family statistic has a variance near 1, unless the fit determines all of its statistics.
MIN_FAMILY_VARIANCE = 0.6
TIE_TOLERANCE = 1e-9
CUBE_ROOT_SCALE = 2.1  # about sqrt(9 / 2), from the Wilson-Hilferty variance 2 / (9 k)


@dataclass(frozen=True)
class StatisticFamily:
    """Statistics that are combined into one, because they respond to the same misfit."""

    name: str
    columns: slice  # the family's columns in the vector of statistics
    is_one_sided: bool = False  # only values above the replicates' are extreme


@dataclass(frozen=True, eq=False)
class MaxStatisticResult:
    """The observed statistics relative to their null distribution over the replicates."""

    replicate_count: int
    exceedance_count: int  # replicates whose maximum is at least the observed maximum
    replicate_means: Floats  # (statistics,)
    replicate_sds: Floats  # (statistics,)
    z_scores: Floats  # (statistics,), of the observed data
    family_z_scores: Floats  # (families,), each roughly standard normal under the null hypothesis
    adjusted_p_values: Floats  # (families,), which control the family-wise error rate

    @property
    def p_value(self) -> float:
        return (self.exceedance_count + 1) / (self.replicate_count + 1)


def compute_max_statistic_p_value(
    observed: Floats, replicates: Floats, families: Sequence[StatisticFamily]
) -> MaxStatisticResult:
    """Rank `observed` (statistics,) among `replicates` (replicates, statistics).

    Each statistic must be scaled to a variance of the order of 1 under the null hypothesis.
    """
    z_scores = _standardize_leave_one_out(np.vstack([observed, replicates]))
    family_statistics = np.column_stack(
        [_compute_family_statistic(z_scores, family) for family in families]
    )
    family_z_scores = _standardize_leave_one_out(family_statistics, MIN_FAMILY_VARIANCE)
    replicate_maxima = family_z_scores[1:].max(axis=1)
    # Counting ties as exceedances keeps the p-value valid for discrete statistics.
    is_exceedance = replicate_maxima[:, None] >= family_z_scores[0] - TIE_TOLERANCE
    exceedance_counts = is_exceedance.sum(axis=0)
    return MaxStatisticResult(
        replicate_count=len(replicates),
        exceedance_count=int(exceedance_counts.min()),
        replicate_means=replicates.mean(axis=0),
        replicate_sds=replicates.std(axis=0, ddof=1),
        z_scores=z_scores[0].copy(),  # a view would keep every replicate's row in memory
        family_z_scores=family_z_scores[0].copy(),
        adjusted_p_values=(exceedance_counts + 1) / (len(replicates) + 1),
    )


def _standardize_leave_one_out(values: Floats, min_variance: float = 0.0) -> Floats:
    """Convert each row of `values` to z-scores, by the mean and variance of the other rows."""
    row_count = len(values)
    centered = values - values.mean(axis=0)
    deviations = centered * (row_count / (row_count - 1))
    variances = ((centered**2).sum(axis=0) - centered * deviations) / (row_count - 2)
    variances = variances.clip(min=min_variance) + REPLICATE_VARIANCE_OFFSET
    return np.asarray(deviations / np.sqrt(variances))


def _compute_family_statistic(z_scores: Floats, family: StatisticFamily) -> Floats:
    """Reduce `z_scores` (data sets, statistics) to one value per data set.

    That is the maximum for a one-sided family, and otherwise a transformed sum of squares.
    """
    member_z_scores = z_scores[:, family.columns]
    if family.is_one_sided:
        return np.asarray(member_z_scores.max(axis=1))
    # Wilson-Hilferty: the cube root of a chi-square is nearly normal. Scale it to unit variance.
    chi_square = (member_z_scores**2).sum(axis=1)
    degrees_of_freedom = member_z_scores.shape[1]
    return np.asarray(np.cbrt(chi_square) * CUBE_ROOT_SCALE * degrees_of_freedom ** (1 / 6))
