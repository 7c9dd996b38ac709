"""Item effects from a linear model with item, opportunity and student effects."""

from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.curves.practice import divide_or_zero, sum_groups

BINS_PER_DOUBLING = 4  # opportunities share an effect within bins of this relative width
RIDGE = 1e-3  # on the item effects; it makes the normal equations positive definite
TOLERANCE = 1e-3  # on the relative preconditioned residual norm
MAX_ITERATIONS = 100


class ItemError(NamedTuple):
    """The error that estimated item effects add to a weighted sum of adjusted outcomes."""

    row_weights: Floats  # [rows]: the weights on the outcomes through the item effects
    imbalance: Floats  # [skills]: the L1 norm of the weights left on the true item effects


class ItemModel:
    """Generalized least squares for all skills at once, with the students' effects absorbed.

    Rows must be grouped by `sequence`. `shrinkage` is the ratio of residual to student variance:
    0 gives fixed student effects, and a positive value gives random ones.
    """

    def __init__(
        self, skill: Ints, sequence: Ints, item: Ints, step_index: Ints, skill_count: int
    ) -> None:
        bins = (BINS_PER_DOUBLING * np.log2(np.arange(1, step_index.max() + 2))).astype(np.int64)
        self._skill_count = skill_count
        self._item, self._item_count = item, int(item.max()) + 1
        self._bin = self._item_count + skill * (bins[-1] + 1) + bins[step_index]
        self._size = int(self._bin.max()) + 1
        self._starts = np.flatnonzero(np.diff(sequence, prepend=-1))
        self._lengths = np.diff(self._starts, append=len(sequence))
        self._skill = np.zeros(self._size, np.int64)
        self._skill[item] = self._skill[self._bin] = skill
        self._counts = self._sum_rows(np.ones(len(item)))
        self._ridge = RIDGE * (np.arange(self._size) < self._item_count)

    def fit(self, outcome: Floats, shrinkage: float) -> tuple[Floats, Floats]:
        """Return each row's item effect, centered within its skill, and its marginal residual."""
        effects = self._solve(self._sum_rows(self._absorb(outcome, shrinkage)), shrinkage)
        residuals = outcome - self._predict(effects)
        counts = self._counts * (self._ridge > 0)
        means = divide_or_zero(self._sum_skills(counts * effects), self._sum_skills(counts))
        return (effects - means[self._skill])[self._item], residuals

    def propagate_error(self, weights: Floats, shrinkage: float) -> ItemError:
        """Solve the adjoint system for the sum of `weights` [rows] times the adjusted outcomes."""
        target = sum_groups(self._item, weights, self._size)
        row_weights = -self._absorb(self._predict(self._solve(target, shrinkage)), shrinkage)
        remainder = target + sum_groups(self._item, row_weights, self._size)
        return ItemError(row_weights, self._sum_skills(np.abs(remainder)))

    def compute_feedback_z(self, item_effects: Floats, residuals: Floats) -> Floats:
        """Test whether an outcome predicts the next item more than the previous one, [skills].

        It does under an adaptive engine, and not if ability alone chooses the items.
        """
        change = np.roll(item_effects, -1) - np.roll(item_effects, 1)
        change[self._starts] = change[self._starts - 1] = 0
        scores = np.add.reduceat(change * self._absorb(residuals, 0.0), self._starts)
        skill = self._skill[self._item[self._starts]]
        variance = sum_groups(skill, scores**2, self._skill_count)
        return divide_or_zero(sum_groups(skill, scores, self._skill_count), np.sqrt(variance))

    def compute_variance_inflation(self) -> Floats:
        """Return each skill's correction for the degrees of freedom that its items use."""
        counts = self._counts * (self._ridge > 0)
        return divide_or_zero(self._sum_skills(counts), self._sum_skills((counts - 1).clip(0)))

    def _predict(self, effects: Floats) -> Floats:
        return np.asarray(effects[self._item] + effects[self._bin])

    def _absorb(self, values: Floats, shrinkage: float) -> Floats:
        means = np.add.reduceat(values, self._starts) / (self._lengths + shrinkage)
        return np.asarray(values - np.repeat(means, self._lengths))

    def _sum_rows(self, values: Floats) -> Floats:
        by_item = sum_groups(self._item, values, self._size)
        return by_item + sum_groups(self._bin, values, self._size)

    def _sum_skills(self, values: Floats) -> Floats:
        return sum_groups(self._skill, values, self._skill_count)

    def _solve(self, target: Floats, shrinkage: float) -> Floats:
        """Run Jacobi-preconditioned conjugate gradients, with separate step sizes by skill."""
        solution, residual = np.zeros(self._size), target.copy()
        direction = divide_or_zero(residual, self._counts)
        norm = self._sum_skills(residual * direction)
        threshold = np.maximum(TOLERANCE**2 * norm, 1e-24)
        for _ in range(MAX_ITERATIONS):
            is_active = norm > threshold
            if not is_active.any():
                break
            product = self._sum_rows(self._absorb(self._predict(direction), shrinkage))
            product += self._ridge * direction
            step = divide_or_zero(norm * is_active, self._sum_skills(direction * product))
            solution += step[self._skill] * direction
            residual -= step[self._skill] * product
            preconditioned = divide_or_zero(residual, self._counts)
            previous_norm, norm = norm, self._sum_skills(residual * preconditioned)
            momentum = divide_or_zero(norm * is_active, previous_norm)
            direction = preconditioned + momentum[self._skill] * direction
        return solution
