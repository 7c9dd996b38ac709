"""The test statistics of a skill's answers, and the evidence that each family of them gives."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from forreal._utils.arrays import Floats, Ints
from forreal.data.log import MISSING, Ids
from forreal.data.ragged import get_segment_indices
from forreal.data.ragged_sequences import recode_by_frequency
from forreal.data.responses import ResponseData
from forreal.model_checking.answers import history_residuals as history
from forreal.model_checking.answers.item_residuals import MAX_REPORTED_ITEMS, sum_item_residuals
from forreal.model_checking.causes import Cause
from forreal.model_checking.groups import (
    ALL_ATTEMPTS,
    Group,
    GroupKind,
    Quantity,
    build_item_groups,
    build_level_groups,
)
from forreal.model_checking.monte_carlo.max_statistic import MaxStatisticResult, StatisticFamily
from forreal.model_checking.monte_carlo.protocol import Explanation
from forreal.model_checking.residuals import BAND_Z, SUM_COLUMN_COUNT, GroupMeans, GroupSums
from forreal.model_checking.results import Curve, Evidence
from forreal.models.protocols import ItemEffect

# The layout of the vector of statistics:
#   1. A z-score per group: `history.GROUPS`, the most frequent items, and those as previous item.
#   2. The serial correlations, then the correlations within item and within previous item.
#   3. The log-likelihood gain of a refit.
#   4. If all sequences have the same length, the spread of the total scores and their histogram.
_ITEM_GROUPS = slice(len(history.GROUPS), len(history.GROUPS) + MAX_REPORTED_ITEMS)
_PREVIOUS_ITEM_GROUPS = slice(_ITEM_GROUPS.stop, _ITEM_GROUPS.stop + MAX_REPORTED_ITEMS)
_MEAN_CORRELATION = _PREVIOUS_ITEM_GROUPS.stop + history.MEAN_CORRELATION
_TREND_CORRELATION = _PREVIOUS_ITEM_GROUPS.stop + history.TREND_CORRELATION
_ITEM_CORRELATION = _PREVIOUS_ITEM_GROUPS.stop + history.CORRELATION_COUNT
_PREVIOUS_ITEM_CORRELATION = _ITEM_CORRELATION + 1
_REFIT_GAIN = _PREVIOUS_ITEM_CORRELATION + 1
_TOTAL_SCORE_SD = _REFIT_GAIN + 1
_TOTAL_SCORE_HISTOGRAM = slice(_TOTAL_SCORE_SD + 1, None)


def _create_one_sided_family(name: str, first_column: int, size: int = 1) -> StatisticFamily:
    return StatisticFamily(name, slice(first_column, first_column + size), is_one_sided=True)


POSITION = StatisticFamily("position", history.ATTEMPT)
LAST_TWO = StatisticFamily("last-two", history.LAST_TWO)
CORRECT_FRACTION = StatisticFamily("correct-fraction", history.CORRECT_FRACTION)
PREFIX = StatisticFamily("prefix", history.PREFIX)
EARLIER_RESIDUALS = _create_one_sided_family("earlier-residuals", _MEAN_CORRELATION)
RECENT_RESIDUALS = _create_one_sided_family(
    "recent-residuals", _TREND_CORRELATION, size=2
)  # and lag 1
ITEM = _create_one_sided_family("item", _ITEM_CORRELATION)
PREVIOUS_ITEM = _create_one_sided_family("previous-item", _PREVIOUS_ITEM_CORRELATION)
REFIT_GAIN = _create_one_sided_family("refit-gain", _REFIT_GAIN)
TOTAL_SCORE_SD = StatisticFamily("total-score-sd", slice(_TOTAL_SCORE_SD, _TOTAL_SCORE_SD + 1))

# A correlation has no rate to quote, so its evidence is the most deviant of these groups.
_EVIDENCE_GROUPS = {
    EARLIER_RESIDUALS.name: history.MEAN_RESIDUAL,
    RECENT_RESIDUALS.name: history.TREND,
    ITEM.name: _ITEM_GROUPS,
    PREVIOUS_ITEM.name: _PREVIOUS_ITEM_GROUPS,
}
_POSITIVE_CORRELATION_SIGNS = (-1, -1, 1, 1)  # of the residual, by level of the past residuals
_CURVE_GROUPS = (history.ATTEMPT, history.LAST_TWO, history.CORRECT_FRACTION, _ITEM_GROUPS)

_MAX_HISTOGRAM_LENGTH = 30  # longer sequences get no histogram of total scores
_CAUSE_Z_THRESHOLD = 2.0  # a z-score above this supports the cause of its statistic
_FIXED_ORDER_FRACTION = 0.8  # of the answers are on the modal item of their position


@dataclass(frozen=True, eq=False)
class SkillItems:
    """The items of one skill."""

    ranked_codes: Ints  # every item code, by decreasing frequency
    names: list[str]  # of the first MAX_REPORTED_ITEMS codes
    column: str  # the log's column that the codes refer to: "item" or "group"
    has_fixed_order: bool  # so that item effects are confounded with position effects

    @classmethod
    def from_responses(cls, responses: ResponseData, ids: Ids | None, column: str) -> Self | None:
        """Return None if the skill has fewer than two items."""
        if responses.items is None or ids is None:
            return None
        ranks, ranked_codes = recode_by_frequency(responses.items)
        item_count = len(ranked_codes)
        if item_count < 2:
            return None
        names = ids.names.gather(ranked_codes[:MAX_REPORTED_ITEMS]).to_list()
        steps = get_segment_indices(responses.sequences.offsets)
        pairs, pair_counts = np.unique((steps * item_count + ranks)[ranks >= 0], return_counts=True)
        step_offsets = np.flatnonzero(np.diff(pairs // item_count, prepend=-1))
        modal_item_count = np.maximum.reduceat(pair_counts, step_offsets).sum()
        has_fixed_order = bool(modal_item_count >= _FIXED_ORDER_FRACTION * len(steps))
        return cls(ranked_codes, names, column, has_fixed_order)


@dataclass(frozen=True, eq=False)
class AnswerStatistics:
    """The statistics that apply to one skill's design and null model."""

    items: SkillItems | None
    families: tuple[StatisticFamily, ...]
    common_length: int | None  # of the sequences, if they all have the same

    @classmethod
    def from_design(
        cls,
        items: SkillItems | None,
        fitted_item_effects: Collection[ItemEffect],
        common_length: int | None,
        has_refit_gain: bool,
    ) -> Self:
        """Select the families. The refit gain needs `refit_predictions` in `compute`.

        Once an item effect is fitted, the item's residual reflects only the shrinkage of that
        effect and not the model's fit. The corresponding families are then left out.
        """
        families = [
            EARLIER_RESIDUALS,
            RECENT_RESIDUALS,
            POSITION,
            LAST_TWO,
            CORRECT_FRACTION,
            PREFIX,
        ]
        if items and "response" not in fitted_item_effects:
            families.append(ITEM)
        if items and not fitted_item_effects and not items.has_fixed_order:
            families.append(PREVIOUS_ITEM)
        if common_length:
            families.append(TOTAL_SCORE_SD)
        if has_refit_gain:
            families.append(REFIT_GAIN)
        return cls(items, tuple(families), common_length)

    def compute(
        self, data_sets: ResponseData, predictions: Floats, refit_predictions: Floats | None
    ) -> tuple[Floats, GroupSums]:
        """Return the statistics (data sets, statistics) and the group sums behind them.

        Parameters
        ----------
        data_sets
            The observed data or a batch of replicates, with one data set in place of each skill.
        predictions : (answers,)
            The null model's one-step-ahead probabilities.
        refit_predictions : (answers,)
            The probabilities after a fit to each data set, if `predictions` are from other data.
        """
        answers, offsets, data_set_offsets = data_sets.sequences.get_arrays()
        sums, correlations = zip(
            history.sum_history_residuals(answers, predictions, offsets, data_set_offsets),
            self._sum_item_residuals(ITEM, data_sets, predictions),
            self._sum_item_residuals(PREVIOUS_ITEM, data_sets, predictions),
            strict=True,
        )
        group_sums = GroupSums(np.hstack(sums))
        gains = np.zeros(data_sets.skill_count)
        if refit_predictions is not None:
            gains = compute_log_likelihood_gain(data_sets, refit_predictions, predictions)
        # The square root stabilizes the variance of the gain, which is half a chi-square.
        columns = [group_sums.z_scores, *correlations, 2 * np.sqrt(gains.clip(min=0))]
        if self.common_length:
            totals = np.add.reduceat(answers, offsets[:-1], dtype=np.int64)
            totals = totals.reshape(data_sets.skill_count, -1)
            columns += _compute_total_score_statistics(totals, self.common_length)
        return np.column_stack(columns), group_sums

    def explain(
        self,
        observed: Floats,
        group_sums: GroupSums,
        result: MaxStatisticResult,
        student_count: int,
    ) -> Explanation:
        """Build the evidence and the curves, from what `compute` gave for the observed data."""
        means, groups = group_sums.compute_means(result), self._build_groups()
        evidence = []
        for index, family in enumerate(self.families):
            if family == TOTAL_SCORE_SD:
                quantity, group = Quantity.TOTAL_SCORE_SD, ALL_ATTEMPTS
                values = _compute_total_score_sds(observed, result, student_count)
            elif family == REFIT_GAIN:
                quantity, group = Quantity.LOG_LIKELIHOOD_GAIN, ALL_ATTEMPTS
                values = _compute_refit_gains(observed, result)
            else:
                column = _find_evidence_column(family, means)
                quantity, group = Quantity.CORRECT_RATE, groups[column]
                values = float(means.observed[column]), float(means.expected[column].clip(0, 1))
            evidence.append(
                Evidence(
                    self._infer_cause(family, result),
                    quantity,
                    group,
                    *values,
                    p_value=float(result.adjusted_p_values[index]),
                    strength=float(result.family_z_scores[index]),
                    is_confounded=self._is_confounded(family),
                )
            )
        curves = [
            *(means.build_curve(Quantity.CORRECT_RATE, groups, part) for part in _CURVE_GROUPS),
            _build_total_score_curve(observed, result, student_count),
        ]
        return Explanation(tuple(evidence), tuple(c for c in curves if len(c.groups) > 1))

    def _sum_item_residuals(
        self, family: StatisticFamily, data_sets: ResponseData, predictions: Floats
    ) -> tuple[Floats, Floats]:
        if self.items is None or family not in self.families:
            sums = np.zeros((data_sets.skill_count, MAX_REPORTED_ITEMS, SUM_COLUMN_COUNT))
            return sums, np.zeros(data_sets.skill_count)
        answers, offsets, data_set_offsets = data_sets.sequences.get_arrays()
        items = data_sets.get_item_array()
        if family == PREVIOUS_ITEM:
            items = np.roll(items, 1)
            items[offsets[:-1]] = MISSING
        return sum_item_residuals(
            answers, predictions, items, offsets[data_set_offsets], self.items.ranked_codes
        )

    def _build_groups(self) -> tuple[Group, ...]:
        names, column = (self.items.names, self.items.column) if self.items else ([], "item")
        return (
            *history.GROUPS,
            *build_item_groups(GroupKind.ITEM, names, MAX_REPORTED_ITEMS, column),
            *build_item_groups(GroupKind.PREVIOUS_ITEM, names, MAX_REPORTED_ITEMS, column),
        )

    def _is_confounded(self, family: StatisticFamily) -> bool:
        return family in (POSITION, ITEM) and self.items is not None and self.items.has_fixed_order

    def _infer_cause(self, family: StatisticFamily, result: MaxStatisticResult) -> Cause:
        # Wrong parameters bias every family, so they mask all other causes.
        if result.z_scores[_REFIT_GAIN] > _CAUSE_Z_THRESHOLD:
            return Cause.SAVED_PARAMETERS
        if self._is_confounded(family):
            return Cause.ITEMS_OR_LEARNING_CURVE
        if family == POSITION:
            return Cause.LEARNING_CURVE
        if family == ITEM:
            return Cause.ITEM_DIFFERENCES
        if family == EARLIER_RESIDUALS:
            return Cause.STUDENT_DIFFERENCES
        if family == RECENT_RESIDUALS:
            return Cause.FORGETTING
        if family == PREVIOUS_ITEM:
            # A hard item also biases the prediction of the next answer downward.
            items_differ = result.z_scores[_ITEM_CORRELATION] > _CAUSE_Z_THRESHOLD
            return Cause.ITEM_DIFFERENCES if items_differ else Cause.ITEM_LEARNING
        # The other families respond to any misfit. They take the cause of the strongest family
        # that is specific to one.
        specific = (
            (EARLIER_RESIDUALS, RECENT_RESIDUALS, POSITION)
            if family == PREFIX
            else (EARLIER_RESIDUALS, RECENT_RESIDUALS)
        )
        z_scores = [result.family_z_scores[self.families.index(other)] for other in specific]
        if max(z_scores) < _CAUSE_Z_THRESHOLD:
            return Cause.ANSWER_PATTERNS
        return self._infer_cause(specific[np.argmax(z_scores)], result)


def compute_log_likelihood_gain(
    data_sets: ResponseData, predictions: Floats, baseline_predictions: Floats
) -> Floats:
    """Return each data set's log-likelihood under `predictions`, minus that under the baseline."""
    is_wrong = 1 - data_sets.sequences.answers
    ratios = np.abs(predictions - is_wrong) / np.abs(baseline_predictions - is_wrong)
    return np.asarray(np.add.reduceat(np.log(ratios), data_sets.sequences.answer_offsets[:-1]))


def _find_evidence_column(family: StatisticFamily, means: GroupMeans) -> int:
    signs = _POSITIVE_CORRELATION_SIGNS if family in (EARLIER_RESIDUALS, RECENT_RESIDUALS) else None
    return means.find_largest_deviation(_EVIDENCE_GROUPS.get(family.name, family.columns), signs)


def _compute_refit_gains(observed: Floats, result: MaxStatisticResult) -> tuple[float, float]:
    """Transform the observed and the mean statistic back to log-likelihood gains."""
    observed_root, mean_root = observed[_REFIT_GAIN] / 2, result.replicate_means[_REFIT_GAIN] / 2
    return float(observed_root) ** 2, float(mean_root) ** 2


def _compute_total_score_statistics(totals: Ints, length: int) -> list[Floats]:
    """Return the variance-stabilized spread and histogram of `totals` (data sets, students)."""
    data_set_count, student_count = totals.shape
    columns = [math.sqrt(2 * student_count) * np.log1p(totals.std(axis=1))]
    if length <= _MAX_HISTOGRAM_LENGTH:
        bin_count = length + 1
        bins = totals + np.arange(data_set_count)[:, None] * bin_count
        counts = np.bincount(bins.ravel(), minlength=data_set_count * bin_count)
        columns.append(2 * np.sqrt(counts).reshape(data_set_count, bin_count))
    return columns


def _compute_total_score_sds(
    observed: Floats, result: MaxStatisticResult, student_count: int
) -> tuple[float, float]:
    """Transform the observed and the mean statistic back to standard deviations."""
    scale = math.sqrt(2 * student_count)
    return (
        math.expm1(observed[_TOTAL_SCORE_SD] / scale),
        math.expm1(result.replicate_means[_TOTAL_SCORE_SD] / scale),
    )


def _build_total_score_curve(
    observed: Floats, result: MaxStatisticResult, student_count: int
) -> Curve:
    means = result.replicate_means[_TOTAL_SCORE_HISTOGRAM]
    half_widths = BAND_Z * result.replicate_sds[_TOTAL_SCORE_HISTOGRAM]
    rows = [observed[_TOTAL_SCORE_HISTOGRAM], means, means - half_widths, means + half_widths]
    fractions = (np.array(rows).clip(min=0) / 2) ** 2 / student_count
    groups = build_level_groups(GroupKind.TOTAL_SCORE, len(means))
    return Curve(Quantity.STUDENT_FRACTION, groups, *fractions)
