"""Self-selection: ability that determines what a student attempts, beyond what the log shows of it.

Random student effects are valid if only logged outcomes determine the next attempt. Fixed student
effects are valid if only ability does. If both do, neither is.

Reference: Hausman (1978), Specification tests in econometrics.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.data.ragged import get_segment_indices
from forreal.item_difficulty.comparison_groups import ComparisonGroups
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.fit import MixedModelFit, refit_with_fixed_students
from forreal.item_difficulty.mixed_model.standard_errors import compute_item_standard_errors
from forreal.item_difficulty.preparation import DifficultyData

MAX_TEST_ROWS = 100_000  # a prefix of the design, which is a representative sample of students
Z_THRESHOLD = 3.5
MIN_IN_ORDER_LENGTH = 7  # a shorter shuffled sequence may be in the reference order by chance
# The gap between the two estimates matters above these multiples of the standard errors' root mean
# square, and of the items' sd.
MIN_RELATIVE_GAP, MIN_GAP_TO_ITEM_SD = 0.5, 0.02


@dataclass(frozen=True)
class SelfSelection:
    """The tests, in the order in which they run. Each is None if the previous one was negative."""

    selection_z: float  # whether a student's choices reveal ability that the outcomes have not
    gap: float | None = None  # between the two estimates, in standard errors
    feedback_z: float | None = None  # whether outcomes determine the next item, or stopping

    @property
    def is_detected(self) -> bool:
        return self.feedback_z is not None

    @property
    def has_feedback(self) -> bool:
        return self.feedback_z is not None and self.feedback_z > Z_THRESHOLD

    def to_dict(self) -> dict[str, Any]:
        return {
            "detected": self.is_detected,
            "selection_z": self.selection_z,
            "gap": self.gap,
            "feedback_z": self.feedback_z,
        }


@dataclass(frozen=True, eq=False)
class CenteredFit:
    """A fit whose item effects are centred within `groups`."""

    fit: MixedModelFit
    groups: ComparisonGroups

    @cached_property
    def standard_errors(self) -> Floats:
        """[items]. Cached, since the Hausman test and the intervals both need them."""
        return compute_item_standard_errors(self.fit, self.groups.center, self.groups.group_sizes)


@dataclass(frozen=True, eq=False)
class _Sample:
    """The first students of a design."""

    offsets: Ints  # [students + 1]
    lengths: Ints  # [students]
    item: Ints  # [rows]
    stage: Ints  # [rows]

    @classmethod
    def from_design(cls, design: MixedModelDesign) -> Self:
        offsets = design.offsets[: np.searchsorted(design.offsets, MAX_TEST_ROWS) + 1]
        item, stage = (
            codes[: offsets[-1]].astype(np.intp) for codes in (design.item, design.stage)
        )
        return cls(offsets, np.diff(offsets), item, stage)

    def sum_by_student(self, values: Floats) -> Floats:
        """Reduce `values`, which may have more rows than the sample, to sums [students]."""
        return np.add.reduceat(values[: len(self.item)], self.offsets[:-1])

    def compute_running_means(self, values: Floats) -> Floats:
        """Return the mean of `values` [rows] over each row and its student's earlier rows."""
        starts, sums = self.offsets[:-1], np.cumsum(values)
        sums -= np.repeat(sums[starts] - values[starts], self.lengths)
        return np.asarray(sums / (get_segment_indices(self.offsets) + 1))

    def test_covariate(self, residual: Floats, covariate: Floats) -> float:
        """Return |z| of the score test of `covariate` [rows], with students as clusters."""
        for codes in (self.stage, self.item):
            covariate = covariate - _compute_group_means(codes, covariate)
        return _compute_absolute_z(self.sum_by_student(residual[: len(covariate)] * covariate))


def assess_self_selection(
    data: DifficultyData, groups: ComparisonGroups
) -> tuple[SelfSelection, CenteredFit]:
    """Return the tests, and the fit to use: with fixed student effects if they are positive."""
    fit, variation, is_estimable = data.fit, data.identifiability.variation, groups.is_estimable
    assert variation is not None
    sample, centered_fit = _Sample.from_design(fit.design), CenteredFit(fit, groups)
    rank = variation.reordering.compute_ranks(data.items.count)[fit.design.source_item]
    selection_z = max(_test_choices(fit, sample), _test_skips(fit, sample, rank))
    if selection_z <= Z_THRESHOLD or not is_estimable.any():
        return SelfSelection(selection_z), centered_fit

    fixed_fit = refit_with_fixed_students(fit)
    difference = float(groups.center(fixed_fit.item_effect - fit.item_effect)[is_estimable].std())
    item_sd = float(groups.center(fit.item_effect)[is_estimable].std())
    gap = difference / float(np.sqrt(np.mean(centered_fit.standard_errors[is_estimable] ** 2)))
    if gap < MIN_RELATIVE_GAP or difference < MIN_GAP_TO_ITEM_SD * item_sd:
        return SelfSelection(selection_z, gap), centered_fit
    feedback_z = _test_feedback(fixed_fit, sample)
    return SelfSelection(selection_z, gap, feedback_z), CenteredFit(fixed_fit, groups)


def has_uncorrectable_selection(data: DifficultyData) -> bool:
    """Return whether the order is identified, but neither kind of student effects is valid."""
    if data.has_fixed_order:
        return False
    return assess_self_selection(data, ComparisonGroups.from_data(data))[0].has_feedback


def _test_choices(fit: MixedModelFit, sample: _Sample) -> float:
    """Test whether the items chosen so far predict the Kalman filter's next innovation.

    They cannot if the choices depend only on earlier outcomes, as under an adaptive engine.
    """
    kalman_filter, rows = fit.equations.kalman_filter, slice(len(sample.item))
    innovation = kalman_filter.compute_innovations(fit.residual)[rows]
    innovation *= kalman_filter.innovation_precision[rows]
    log_position = np.log(fit.design.position)[sample.stage]
    earliness = _compute_group_means(sample.item, log_position) - log_position
    return max(
        sample.test_covariate(innovation, sample.compute_running_means(values))
        for values in (fit.item_effect[sample.item], earliness)
    )


def _test_skips(fit: MixedModelFit, sample: _Sample, reference_rank: Ints) -> float:
    """Test whether ability predicts the fraction skipped, among students in the reference order."""
    rank = reference_rank[sample.item]
    is_reversal = np.diff(rank, prepend=0) < 0
    is_reversal[sample.offsets[:-1]] = False
    is_in_order = sample.sum_by_student((is_reversal | (rank < 0)).astype(np.float64)) == 0
    is_in_order &= sample.lengths >= MIN_IN_ORDER_LENGTH
    if not is_in_order.any():
        return 0.0
    attempted_fraction = sample.lengths[is_in_order] / (
        rank[sample.offsets[1:] - 1][is_in_order] + 1
    )
    level_score = sample.sum_by_student(fit.weighted_residual)[is_in_order]
    return _compute_absolute_z(
        (level_score - level_score.mean()) * (attempted_fraction - attempted_fraction.mean())
    )


def _test_feedback(fixed_fit: MixedModelFit, sample: _Sample) -> float:
    """Test whether a residual within a student predicts the next item's difficulty, or stopping."""
    is_last = np.zeros(len(sample.item))
    is_last[sample.offsets[1:] - 1] = 1
    effect = fixed_fit.item_effect[sample.item]
    next_effect = np.where(is_last, effect, np.roll(effect, -1))
    return max(
        sample.test_covariate(fixed_fit.weighted_residual, covariate)
        for covariate in (next_effect, is_last)
    )


def _compute_group_means(codes: Ints, values: Floats) -> Floats:
    """Return, for each of `values`, the mean of those with the same code."""
    return np.asarray((np.bincount(codes, values) / np.maximum(np.bincount(codes), 1))[codes])


def _compute_absolute_z(scores: Floats) -> float:
    """Return |z| for the hypothesis that the independent `scores` [students] have a mean of 0."""
    return abs(float(scores.sum())) / float(np.sqrt(scores @ scores + 1e-12))
