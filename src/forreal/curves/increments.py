"""Curves as sums of mean changes between consecutive steps, under assumptions on drop-out.

A student who leaves has no next step. If leaving depends only on ability, the mean change of those
who stay is unbiased. If it depends on the last outcomes, regression to the mean biases that, and
the leaver's next outcome is imputed from donors: stayers with the same streak of successes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.curves.practice import accumulate_segments, divide_or_zero, sum_groups

STREAK_COUNT = 6  # streaks of 0 to 4 successes, and of 5 or more
MIN_EXCESS_Z = 2.5  # the evidence needed to attribute any drop-out to the last outcomes
ABILITY_GAP_FACTOR = 1.5  # above 1, since earlier outcomes understate a leaver's gap in ability


class Increments(NamedTuple):
    """The mean change from each cell to the next, and each transition's influence on it."""

    means: Floats  # [cells]
    influence: Floats  # [transitions]


@dataclass(frozen=True, eq=False)
class Imputation:
    """The weights of one assumption on drop-out."""

    weights: Floats  # [transitions]: 1 for a stayer; for a leaver, the fraction that is imputed
    donor_weights: Floats  # [transitions]: the leavers that a stayer is the donor for
    totals: Floats  # [cells]
    shifted: Floats | None  # [transitions]: the part of `weights` that allows for ability


class Transitions:
    """The steps after which a student either takes another step or leaves.

    Parameters
    ----------
    steps
        The indices of the steps to include, ascending, [transitions].
    cell, step_index, is_success
        For every step, [steps]. `cell` need only be valid at `steps`.
    cell_skill
        [cells].
    """

    def __init__(
        self, steps: Ints, cell: Ints, step_index: Ints, is_success: Bools, cell_skill: Ints
    ) -> None:
        indices = np.arange(len(cell))
        last_reset = np.where(is_success, np.where(step_index == 0, indices - 1, -1), indices)
        streak = indices - np.maximum.accumulate(last_reset)
        self.steps, self.cell = steps, cell[steps]
        self.stays = np.append(step_index[1:] > 0, False)[steps]
        self.next_steps = steps + self.stays
        self._cell_skill = cell_skill
        self.step_index = step_index[steps]
        self._has_previous = self.step_index > 0
        self._follows_success = self._has_previous & is_success[steps - 1]
        self._streak = streak[steps].clip(max=STREAK_COUNT - 1)
        self._stratum = self.cell * STREAK_COUNT + self._streak

        self._stayer_counts = self._tabulate(self.stays)
        # A stopping rule leaves no stayer with the longest streak. The next shorter one is no
        # better, so using it errs against finding learning.
        donor_streak = np.where(self._stayer_counts > 0, np.arange(STREAK_COUNT), -1)
        donor_streak = np.maximum.accumulate(donor_streak, axis=1).ravel()[self._stratum]
        self.has_donor = donor_streak >= 0
        self._donor_stratum = self.cell * STREAK_COUNT + donor_streak.clip(0)

    def attribute_drop_out(self) -> tuple[Floats, Floats]:
        """Return the fraction of each leaver that is due to a streak, and to a failure.

        Each is the excess of a hazard over a reference. After a streak, that is the hazard after a
        failure. After a success and then a failure, it is the hazard after the reverse, which says
        as much about ability.
        """
        leaves = ~self.stays
        if not leaves.any():
            return np.zeros(len(leaves)), np.zeros(len(leaves))
        leaver_counts = self._tabulate(leaves)
        counts = leaver_counts + self._stayer_counts
        expected = counts * divide_or_zero(leaver_counts[:, :1], counts[:, :1])
        by_streak = np.column_stack(
            [self._compute_excess(*pair) for pair in zip(leaver_counts.T, expected.T, strict=True)]
        )

        is_decline = self._follows_success & (self._streak == 0)
        is_recovery = self._has_previous & (self._streak == 1)
        hazard = divide_or_zero(self.sum_cells(is_recovery & leaves), self.sum_cells(is_recovery))
        declines, observed = self.sum_cells(is_decline), self.sum_cells(is_decline & leaves)
        excess = observed * self._compute_excess(observed, hazard * declines)
        odds = divide_or_zero(self._sum_skills(excess), self._sum_skills(declines - observed))
        by_failure = divide_or_zero(odds * self._stayer_counts[:, 0], leaver_counts[:, 0])
        return (
            by_streak.ravel()[self._stratum] * leaves,
            by_failure.clip(max=1)[self.cell] * (leaves & (self._streak == 0)),
        )

    def create_imputation(self, fractions: Floats, shifted: Floats | None = None) -> Imputation:
        """Return the weights under which `fractions` [transitions] of the leavers are imputed.

        For the part `shifted` of them, the prediction moves by the gap between the leaver's earlier
        outcomes and the donors'.
        """
        imputed = np.where(self.has_donor & ~self.stays, fractions, 0.0)
        totals = sum_groups(self._donor_stratum, imputed, self._stayer_counts.size)
        per_donor = divide_or_zero(totals, self._stayer_counts.ravel())
        weights = imputed + self.stays
        donor_weights = per_donor[self._stratum] * self.stays
        return Imputation(weights, donor_weights, self.sum_cells(weights), shifted)

    def compute_increments(self, values: Floats, imputations: list[Imputation]) -> list[Increments]:
        """Return the increments of `values` [steps] under each of `imputations`."""
        following = values[self.next_steps]
        predicted = self._average_donors(following)
        current = values[self.steps]
        changes = np.where(self.stays, following, predicted)
        changes -= current
        residuals = np.subtract(following, predicted, out=following)
        results = []
        for imputation in imputations:
            terms = imputation.weights * changes
            if imputation.shifted is not None:
                terms += imputation.shifted * self._compute_ability_gaps(current)
            means = divide_or_zero(self.sum_cells(terms), imputation.totals)
            influence = terms - imputation.weights * means[self.cell]
            influence += imputation.donor_weights * residuals
            influence /= imputation.totals[self.cell]
            results.append(Increments(means, influence))
        return results

    def compute_step_weights(
        self, imputation: Imputation, contrast: Floats, step_count: int
    ) -> Floats:
        """Return the weight of each step's value in the sum of `contrast` [cells] times means."""
        scale = divide_or_zero(contrast, imputation.totals)[self.cell]
        following = scale * (self.stays + imputation.donor_weights)
        weights = sum_groups(self.next_steps, following, step_count)
        weights[self.steps] -= scale * imputation.weights
        return weights

    def sum_cells(self, values: Floats | Bools) -> Floats:
        return sum_groups(self.cell, values, len(self._cell_skill))

    def _average_donors(self, values: Floats) -> Floats:
        means = divide_or_zero(self._tabulate(values * self.stays), self._stayer_counts)
        return np.asarray(means.ravel()[self._donor_stratum])

    def _compute_ability_gaps(self, values: Floats) -> Floats:
        earlier = divide_or_zero(
            accumulate_segments(values, self.step_index) - values, self.step_index
        )
        return np.asarray(ABILITY_GAP_FACTOR * (earlier - self._average_donors(earlier)))

    def _tabulate(self, values: Floats | Bools) -> Floats:
        """Sum `values` [transitions] into [cells, STREAK_COUNT]."""
        return sum_groups(self._stratum, values, len(self._cell_skill) * STREAK_COUNT).reshape(
            -1, STREAK_COUNT
        )

    def _compute_excess(self, observed: Floats, expected: Floats) -> Floats:
        """Return the attributable fraction of each cell's skill, or 0 if it is not significant."""
        observed_total, expected_total = self._sum_skills(observed), self._sum_skills(expected)
        excess = observed_total - expected_total
        is_significant = excess > MIN_EXCESS_Z * np.sqrt(observed_total + expected_total)
        return divide_or_zero(excess * is_significant, observed_total)

    def _sum_skills(self, values: Floats) -> Floats:
        """Return the total of `values` [cells] in each cell's skill."""
        return sum_groups(self._cell_skill, values)[self._cell_skill]
