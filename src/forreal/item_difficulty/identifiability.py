"""Whether a log's order varies enough to separate learning from item difficulty.

The quantity in question is the trend of the item effects along their mean log position. Only the
design is read, never an answer or a time. The positions must allow the trend to be estimated, and
their variation must come from reordering.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached
from forreal.data.log import Ids, Log
from forreal.data.order_source import OrderSource, detect_order_source
from forreal.data.positions import compute_positions, select_first_attempts
from forreal.item_difficulty.position_codes import (
    PositionCodes,
    compress_codes,
    count_opportunities,
)
from forreal.item_difficulty.reference_order import ItemSequences, sample_student_rows
from forreal.item_difficulty.reordering import Reordering
from forreal.item_difficulty.ties import Ties, resolve_ties
from forreal.item_difficulty.variation import OrderVariation, Reason, VariationKind
from forreal.stats.graph import find_connected_components

# The trend is estimable under any learning curve, only under a smooth one, or not at all.
Identified = Literal["yes", "if-smooth", "no"]

NEARLY_FIXED_THRESHOLD = 0.7  # on the fixedness
# The fraction of the variance of log position that may lie between disconnected components. It
# keeps a few attempts, such as the end of the longest sequence, from deciding the result.
MAX_DISCONNECTED_FRACTION = 0.005
_EPSILON = 1e-12
_REASONS_BY_KIND = {
    VariationKind.UNKNOWN: Reason.UNKNOWN_ORDER,
    VariationKind.TIES: Reason.TIES,
    VariationKind.SKIPS: Reason.SKIPS,
}


@dataclass(frozen=True)
class IdentifiabilityResult:
    """The identifiability of the trend, for one log or one skill."""

    identified: Identified
    fixedness: float  # the adjusted R² of log position on the item
    variance_inflation: float  # the trend's variance inflation by a smooth curve; inf for `no`
    reason: Reason | None = None  # None unless `identified` is `no`

    def reject(self, reason: Reason) -> "IdentifiabilityResult":
        """Return this result as `no`, for `reason`."""
        return IdentifiabilityResult("no", self.fixedness, np.inf, reason)

    @property
    def nearly_fixed(self) -> bool:
        return self.fixedness >= NEARLY_FIXED_THRESHOLD

    def to_dict(self) -> dict[str, Any]:
        return {
            "identified": self.identified,
            "reason": None if self.reason is None else str(self.reason),
            "fixedness": self.fixedness,
            "nearly_fixed": self.nearly_fixed,
            "variance_inflation": self.variance_inflation
            if np.isfinite(self.variance_inflation)
            else None,
        }


@dataclass(frozen=True)
class Identifiability:
    """The results for the whole log, and for the order of items within each skill."""

    overall: IdentifiabilityResult
    skills: dict[str, IdentifiabilityResult]
    is_curve_estimable: bool  # whether positions vary enough to fit a curve, for whatever cause
    variation: OrderVariation | None = None  # None if only the positions were assessed

    @property
    def nearly_fixed_skills(self) -> list[str]:
        return [name for name, result in self.skills.items() if result.nearly_fixed]


class EncodedAttempts(NamedTuple):
    """The design of a set of first attempts. Each field has one entry per row."""

    student: Ints
    item: Ints
    position: PositionCodes
    opportunity: PositionCodes
    skill: Ids  # the code `skill.count` stands for no skill


def assess_identifiability(log: Log) -> Identifiability:
    """Assess the log's first attempts. An attempt with several skills counts for each skill."""
    order_source = detect_order_source(log)
    first_attempts, ties = resolve_ties(select_first_attempts(log))
    result = assess_attempts(encode_attempts(first_attempts), order_source, ties)
    if log.repeats_attempt is None:
        return result
    attempts_per_skill = encode_attempts(_select_first_attempts_per_skill(log))
    by_skill = assess_attempts(attempts_per_skill, order_source, ties)
    return replace(result, skills=by_skill.skills)


def encode_attempts(first_attempts: Log, rows: slice | Bools = slice(None)) -> EncodedAttempts:
    """Encode the selected `rows`. The other rows still count toward positions."""
    assert first_attempts.item is not None
    position, skill = compute_positions(first_attempts), fill_missing_skills(first_attempts.skill)
    position_codes = opportunity_codes = PositionCodes.from_positions(position[rows])
    if skill.min() < skill.max():
        opportunity = count_opportunities(first_attempts.compute_student_offsets(), position, skill)
        opportunity_codes = PositionCodes.from_positions(opportunity[rows])
    return EncodedAttempts(
        first_attempts.student.codes[rows],
        first_attempts.item.codes[rows],
        position_codes,
        opportunity_codes,
        Ids(skill[rows], first_attempts.skill.names),
    )


def fill_missing_skills(skill: Ids) -> Ints:
    """Return the skill codes, with the extra code `skill.count` for a missing skill."""
    return np.where(skill.codes < 0, np.int32(skill.count), skill.codes)


def assess_overall_order(item: Ints, position: PositionCodes) -> IdentifiabilityResult:
    """Assess one learning curve over `position`, shared by all items."""
    return _assess_groups(item, position, np.zeros(int(item.max()) + 1, np.int64), 1)[0]


def assess_attempts(
    attempts: EncodedAttempts, order_source: OrderSource, ties: Ties
) -> Identifiability:
    """Assess the positions, and reject the variation in them that is not from reordering."""
    result = assess_positions(attempts)
    overall = result.overall
    rows = sample_student_rows(attempts.student)
    reordering = _measure_reordering(attempts, rows)
    is_sample_rejected = reordering.is_dominated_by_omissions or reordering.fraction == 0
    if overall.identified != "no" and is_sample_rejected and len(rows) < len(attempts.item):
        rows = np.arange(len(attempts.item))  # the sample may have missed the reordered students
        reordering = _measure_reordering(attempts, rows)
    within_skills, unreordered_skills = None, set[str]()
    if attempts.opportunity is not attempts.position:
        within_skills, unreordered_skills = _measure_reordering_within_skills(attempts, rows)
    variation = OrderVariation(order_source, ties, reordering, within_skills, overall.fixedness)
    reason = _REASONS_BY_KIND.get(variation.kind)

    def reassess_skill(name: str, skill: IdentifiabilityResult) -> IdentifiabilityResult:
        if reason is not None and (within_skills is None or reason is not Reason.SKIPS):
            return skill.reject(reason)
        is_varied_by_skips = skill.identified != "no" and skill.fixedness > 0
        is_rejected = is_varied_by_skips and name in unreordered_skills
        return skill.reject(Reason.SKIPS) if is_rejected else skill

    if reason is not None:
        overall = overall.reject(reason)
    elif (
        overall.identified == "yes"
        and reordering.has_varying_positions
        and reordering.compute_between_block_fraction() > MAX_DISCONNECTED_FRACTION
    ):
        overall = replace(overall, identified="if-smooth")  # only omissions link the blocks
    skills = {name: reassess_skill(name, skill) for name, skill in result.skills.items()}
    return replace(result, overall=overall, skills=skills, variation=variation)


def _measure_reordering(attempts: EncodedAttempts, rows: Ints) -> Reordering:
    log_position = np.log(attempts.position.values)[attempts.position.codes[rows]]
    return Reordering.from_sequences(
        ItemSequences(attempts.student[rows], attempts.item[rows], log_position)
    )


def _measure_reordering_within_skills(
    attempts: EncodedAttempts, rows: Ints
) -> tuple[Reordering, set[str]]:
    """Return the reordering of the opportunities, and the skills that have too little of it."""
    skill, item, opportunity = attempts.skill.codes[rows], attempts.item[rows], attempts.opportunity
    skill_count = attempts.skill.count
    pair, pair_keys = _encode_skill_item_pairs(skill, item)
    sequence = attempts.student[rows].astype(np.int64) * (skill_count + 1) + skill
    order = np.argsort(sequence, kind="stable")
    sequence = np.cumsum(np.diff(sequence[order], prepend=0) != 0)
    log_opportunity = np.log(opportunity.values)[opportunity.codes[rows[order]]]
    reordering = Reordering.from_sequences(ItemSequences(sequence, pair[order], log_opportunity))
    is_rejected = reordering.find_unreordered_groups(
        pair_keys // (int(item.max()) + 1), np.bincount(skill, minlength=skill_count + 1)
    )
    names = attempts.skill.names.filter(is_rejected[:skill_count])
    return reordering, set(names)


def assess_positions(attempts: EncodedAttempts) -> Identifiability:
    """Assess the position, and the opportunity both within each skill and pooled over skills.

    Any variation counts, so this suffices only for an order that is known to be randomized.
    """
    _, item, position, opportunity, skill = attempts
    by_position = assess_overall_order(item, position)
    names = skill.names.to_list()
    present_codes = np.flatnonzero(np.bincount(skill.codes)).tolist()
    named_codes = [code for code in present_codes if code < skill.count]
    if len(present_codes) == 1:
        skill_results = {names[code]: by_position for code in named_codes}
        return Identifiability(by_position, skill_results, by_position.identified != "no")

    pair, pair_keys = _encode_skill_item_pairs(skill.codes, item)
    pair_skill = pair_keys // (int(item.max()) + 1)
    by_skill = _assess_groups(pair, opportunity, pair_skill, skill.count + 1)
    skill_results = {names[code]: by_skill[code] for code in named_codes}
    pooled = assess_overall_order(pair, opportunity)
    fixedness = max(by_position.fixedness, pooled.fixedness)
    is_fully_identified = by_position.identified == pooled.identified == "yes"

    is_estimable = np.array([result.identified != "no" for result in by_skill])[skill.codes]
    if "no" in (by_position.identified, pooled.identified) and is_estimable.any():
        # Skills with a fixed order get no estimates, so the position is reassessed without them.
        is_estimable &= _has_varying_position(pair[is_estimable], opportunity.codes[is_estimable])
        if is_estimable.any():
            by_position = assess_overall_order(
                item[is_estimable], PositionCodes(position.codes[is_estimable], position.values)
            )

    if by_position.identified == "no" or not is_estimable.any():
        overall = IdentifiabilityResult("no", fixedness, np.inf, Reason.FIXED_ORDER)
    else:
        overall = IdentifiabilityResult(
            "yes" if is_fully_identified else "if-smooth",
            fixedness,
            max(by_position.variance_inflation, pooled.variance_inflation),
        )
    return Identifiability(overall, skill_results, overall.identified != "no")


def _select_first_attempts_per_skill(log: Log) -> Log:
    """Return each student's first row for each pair of a skill and an item."""
    assert log.item is not None
    log = replace(log.take(log.item.codes >= 0), repeats_attempt=None)
    assert log.item is not None
    pair, pair_keys = _encode_skill_item_pairs(fill_missing_skills(log.skill), log.item.codes)
    names = log.item.names.gather(pair_keys % log.item.count)
    return select_first_attempts(replace(log, item=Ids(pair, names)))


def _encode_skill_item_pairs(skill: Ints, item: Ints) -> tuple[Ints, Ints]:
    """Return each row's pair code, and each pair's key `skill * item_count + item`."""
    item_count = int(item.max()) + 1
    item_skill = np.zeros(item_count, np.int64)
    item_skill[item] = skill
    if (item_skill[item] == skill).all():  # every item has one skill
        return item, item_skill * item_count + np.arange(item_count)
    return compress_codes(skill.astype(np.int64) * item_count + item)


def _has_varying_position(item: Ints, position_codes: Ints) -> bool:
    """Return whether any item occurs at two positions."""
    last_seen_code = np.zeros(int(item.max()) + 1, np.int32)
    last_seen_code[item] = position_codes
    return bool((last_seen_code[item] != position_codes).any())


def _assess_groups(
    item: Ints, position: PositionCodes, item_group: Ints, group_count: int
) -> list[IdentifiabilityResult]:
    """Assess each group of items under a learning curve of its own. `item_group` is [items]."""

    def sum_by_group(values: Floats) -> Floats:
        sums = np.zeros((group_count, *values.shape[1:]))
        np.add.at(sums, item_group, values)
        return sums

    # An analysis of variance of the covariates (log k, k) by item.
    covariates = np.column_stack([np.log(position.values), position.values / position.values[-1]])
    item_count = len(item_group)
    counts, means = np.zeros(item_count), np.zeros((item_count, 2))
    scatter = np.zeros((item_count, 2, 2))
    _accumulate_item_scatter(item, position.codes, covariates, counts, means, scatter)
    attempt_counts = np.maximum(sum_by_group(counts), 1)
    group_means = sum_by_group(counts[:, None] * means) / attempt_counts[:, None]
    deviations = means - group_means[item_group]
    between = sum_by_group(counts[:, None, None] * deviations[:, :, None] * deviations[:, None, :])
    within = sum_by_group(scatter)
    # The sums of squares of log position.
    between_ss, within_ss = between[:, 0, 0], within[:, 0, 0]
    total_ss = between_ss + within_ss + _EPSILON * attempt_counts

    # R² is adjusted, because an item with one attempt has one position under any order.
    residual_df = attempt_counts - sum_by_group((counts > 0).astype(np.float64))
    unexplained = within_ss / np.maximum(residual_df, 1) * (attempt_counts - 1) / total_ss
    fixedness = np.where(between_ss > _EPSILON * attempt_counts, np.clip(1 - unexplained, 0, 1), 0)

    component_means = _compute_component_means(item, position, item_group, counts, deviations[:, 0])
    is_connected = sum_by_group(counts * component_means**2) <= MAX_DISCONNECTED_FRACTION * total_ss

    # If the inflation exceeds the attempt count, the trend's standard error exceeds the noise sd.
    # A connected design then falls back on the factor for log position alone.
    inflation = _compute_variance_inflation(between, within, attempt_counts)
    use_fallback = is_connected & (inflation > attempt_counts)
    inflation = np.where(use_fallback, total_ss / (within_ss + _EPSILON), inflation)
    inflation[(inflation > attempt_counts) & (fixedness > 0)] = np.inf

    identified = np.select([inflation == np.inf, is_connected], ["no", "yes"], "if-smooth")
    reasons = [Reason.FIXED_ORDER if value == np.inf else None for value in inflation]
    columns = identified.tolist(), fixedness.tolist(), inflation.tolist(), reasons
    return list(map(IdentifiabilityResult, *columns))


def _compute_variance_inflation(between: Floats, within: Floats, attempt_counts: Floats) -> Floats:
    """Return the factor by which a curve in k and log k inflates the trend's variance, [groups].

    `between` and `within` are the [groups, 2, 2] scatter matrices of (log k, k).
    """
    total = np.einsum("gii->gi", between + within) + attempt_counts[:, None] * _EPSILON
    trend = between[:, :, :1]
    solution = np.linalg.solve(within + _EPSILON * total[:, :, None] * np.eye(2), trend)
    inflation: Floats = 1 + (trend * solution).sum(axis=(1, 2)) / (trend[:, 0, 0] + _EPSILON)
    return inflation


def _compute_component_means(
    item: Ints, position: PositionCodes, item_group: Ints, weights: Floats, values: Floats
) -> Floats:
    """Return the weighted mean of `values` [items] over each item's connected component, [items].

    Items of one group are connected if they share a position. With a free term for each position,
    a constant can move between a component's items and its positions without changing the fit.
    """
    last_code = np.zeros(len(item_group), np.int32)
    np.maximum.at(last_code, item, position.codes)
    position_counts = np.zeros(int(item_group.max()) + 1, np.int32)
    np.maximum.at(position_counts, item_group, last_code + 1)
    code_offset = (np.cumsum(position_counts, dtype=np.int32) - position_counts)[item_group]
    component = find_connected_components(item, code_offset[item] + position.codes, len(item_group))
    sums = np.bincount(component, weights * values)
    means = sums / np.maximum(np.bincount(component, weights), 1)
    return means[component]


@jit_cached
def _accumulate_item_scatter(
    item: Ints,
    position_codes: Ints,
    covariates: Floats,
    counts: Floats,
    means: Floats,
    scatter: Floats,
) -> None:
    """Accumulate `counts` [items], `means` [items, 2] and `scatter` [items, 2, 2].

    `covariates` is [positions, 2]. Welford's algorithm gives an item at a single position a
    scatter of exactly 0.
    """
    for row in range(len(item)):
        i = item[row]
        counts[i] += 1
        weight = 1 / counts[i]
        delta_log = covariates[position_codes[row], 0] - means[i, 0]
        delta_linear = covariates[position_codes[row], 1] - means[i, 1]
        means[i, 0] += weight * delta_log
        means[i, 1] += weight * delta_linear
        scatter[i, 0, 0] += (1 - weight) * delta_log * delta_log
        scatter[i, 0, 1] += (1 - weight) * delta_log * delta_linear
        scatter[i, 1, 0] += (1 - weight) * delta_log * delta_linear
        scatter[i, 1, 1] += (1 - weight) * delta_linear * delta_linear
