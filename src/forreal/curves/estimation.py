"""Each skill's learning curve, its gain, and a verdict on whether students learn."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.curves.adjustment import Adjustment, adjust_curves
from forreal.curves.order_variation import assess_order_variation
from forreal.curves.practice import Practice, arrange_practice
from forreal.data.log import Log
from forreal.data.measure import CORRECT, TIME, resolve_measure
from forreal.data.order_source import OrderSource, detect_order_source
from forreal.stats.intervals import Z_95
from forreal.stats.multiple_testing import compute_q_values

MIN_STUDENTS = 10  # at each adjusted opportunity
MIN_REMAINING_FRACTION = 0.2  # of a skill's students, at each adjusted opportunity
MIN_MINORITY_COUNT = 10  # of right answers, and of wrong ones
MAX_UNMATCHED_FRACTION = 0.15  # of a skill's students, who leave with no comparable stayer
ALPHA = 0.025  # one-sided, so that the tests agree with the 95% intervals
USEFUL_GAINS = {CORRECT: 0.2, TIME: 0.05}  # in logits and in log time
USEFUL_GAIN_OPPORTUNITIES = 10  # a shorter curve must rule out a proportionally smaller gain
# Fast attempts tie with their neighbors, so a wrong order within ties biases a curve of times.
TIE_BIAS_BOUND = 0.5  # in outcome sds, per unit fraction of tied attempts
# An item's effect on a probability depends on ability, so skipping by ability biases its estimate.
SKIP_BIAS_BOUND = 0.75  # as a fraction of the item correction that rests on skips
MAX_SINGLE_OPPORTUNITY = 50  # later opportunities are pooled into points
POINT_GROWTH = 1.1  # the ratio of the opportunities of consecutive pooled points


class Reason(StrEnum):
    """Why a skill has its verdict. The first that applies is reported."""

    UNKNOWN_ORDER = "unknown-order"
    TOO_FEW_STUDENTS = "too-few-students"
    TOO_FEW_OPPORTUNITIES = "too-few-opportunities"
    NO_VARIATION = "no-variation"
    RARE_ITEMS = "rare-items"
    FIXED_ORDER = "fixed-order"
    NO_COMPARABLE_STUDENTS = "no-comparable-students"
    RAW_RISE = "raw-rise"
    RAW_NO_RISE = "raw-no-rise"
    GAIN = "gain"
    NO_USEFUL_GAIN = "no-useful-gain"
    MULTIPLE_TESTING = "multiple-testing"
    COARSE_ORDER = "coarse-order"
    ESTIMATES_DISAGREE = "estimates-disagree"
    IMPRECISE = "imprecise"


VERDICTS = {Reason.GAIN.value: "yes", Reason.NO_USEFUL_GAIN.value: "no"}  # otherwise unknown


@dataclass(frozen=True, eq=False)
class Curves:
    measure: str
    order_source: OrderSource
    has_items: bool
    assumes_random_order: bool
    has_coarse_order: bool
    repeat_count: int
    skills: pl.DataFrame
    points: pl.DataFrame

    def to_dict(self) -> dict[str, Any]:
        skills: dict[str, dict[str, Any]] = {
            row["skill"]: row | {"points": []} for row in self.skills.to_dicts()
        }
        for point in self.points.to_dicts():
            skills[point.pop("skill")]["points"].append(point)
        return {
            "measure": self.measure,
            "order_source": str(self.order_source),
            "adjusted_for_items": self.has_items,
            "assumes_random_order": self.assumes_random_order,
            "coarse_order": self.has_coarse_order,
            "repeated_attempts": self.repeat_count,
            "skills": list(skills.values()),
        }


class _Gains(NamedTuple):
    """Arrays of shape [skills]."""

    gain: Floats
    low: Floats
    high: Floats
    reasons: dict[Reason, Bools]


def estimate_curves(
    log: Log, measure: str | None = None, assume_random_order: bool = False
) -> Curves:
    """Estimate the curves by `measure`. The default is answers, unless only the times vary."""
    measure = _choose_measure(log, measure)
    practice = arrange_practice(log, measure)
    order_source = detect_order_source(log)
    skill = practice.sequence_skill[practice.row_sequence]
    attempt_count = np.bincount(skill)
    mean = np.bincount(skill, practice.outcome) / attempt_count
    variance = np.bincount(skill, (practice.outcome - mean[skill]) ** 2) / attempt_count
    student_count = np.bincount(practice.sequence_skill)
    min_size = np.maximum(MIN_STUDENTS, MIN_REMAINING_FRACTION * student_count)
    horizon = np.bincount(practice.cell_skill[practice.cell_size >= min_size[practice.cell_skill]])
    horizon = np.pad(horizon, (0, practice.skill_count - len(horizon)))

    minority_count = np.round(attempt_count * np.minimum(mean, 1 - mean))
    reasons = {
        Reason.UNKNOWN_ORDER: np.full(len(mean), order_source == OrderSource.UNKNOWN),
        Reason.TOO_FEW_STUDENTS: student_count < MIN_STUDENTS,
        Reason.TOO_FEW_OPPORTUNITIES: horizon < 2,
        Reason.NO_VARIATION: (
            variance < 1e-12 if measure == TIME else minority_count < MIN_MINORITY_COUNT
        ),
    }
    variation = None
    if practice.item is not None and not np.any(list(reasons.values()), axis=0).all():
        variation = assess_order_variation(practice)
        reasons[Reason.RARE_ITEMS] = variation.has_rare_items
        reasons[Reason.FIXED_ORDER] = variation.is_fixed
        horizon = np.minimum(horizon, variation.first_block_length)
    horizon[np.any(list(reasons.values()), axis=0)] = 0

    first_cell = practice.cell_offsets[:-1]
    last_opportunity = practice.cell_opportunity[first_cell + (horizon - 1).clip(0)]
    span = np.log(last_opportunity / practice.cell_opportunity[first_cell])
    useful_gain = USEFUL_GAINS[measure] * (span / math.log(USEFUL_GAIN_OPPORTUNITIES)).clip(max=1)
    if measure == CORRECT:
        useful_gain *= variance  # the derivative of a probability with respect to its logit

    missing = np.full(len(mean), np.nan)
    adjustment, gains = None, _Gains(missing, missing, missing, {})
    is_raw = practice.item is None and not assume_random_order
    if horizon.any():
        adjustment = adjust_curves(practice, measure, horizon, mean, np.sqrt(variance))
        is_unmatched = adjustment.unmatched_count > MAX_UNMATCHED_FRACTION * student_count
        reasons[Reason.NO_COMPARABLE_STUDENTS] = is_unmatched
        horizon[is_unmatched] = 0
        if measure == TIME and not practice.has_coarse_order:
            tied_fraction = (
                np.bincount(skill, practice.tie_start != practice.step_index) / attempt_count
            )
            adjustment = adjustment.widen(TIE_BIAS_BOUND * tied_fraction * np.sqrt(variance))
        elif measure == CORRECT and variation is not None:
            from_skips = variation.skip_fraction * np.abs(adjustment.item_correction)
            adjustment = adjustment.widen(SKIP_BIAS_BOUND * from_skips)
        gains = _test_gains(adjustment, horizon > 0, useful_gain, is_raw, practice.has_coarse_order)
    reasons |= gains.reasons

    names = pl.Series([*map(str, reasons), str(Reason.IMPRECISE)])
    reason = names.gather(np.argmax([*reasons.values(), np.ones(len(mean), np.bool_)], axis=0))
    numbers = {"gain": gains.gain, "low": gains.low, "high": gains.high}
    if measure == CORRECT:
        numbers = {name: values.clip(-1, 1) for name, values in numbers.items()}
    numbers |= {"useful_gain": useful_gain, "opportunity": last_opportunity.round()}
    skills = pl.DataFrame(
        {
            "skill": practice.skill_names,
            "learning": reason.replace_strict(VERDICTS, default="unknown"),
            "reason": reason,
            **{name: np.where(horizon > 0, values, np.nan) for name, values in numbers.items()},
            "students": student_count,
            "attempts": attempt_count,
        },
        nan_to_null=True,
    ).cast({"opportunity": pl.Int64})
    points = _tabulate_points(practice, adjustment, horizon > 0, measure)
    return Curves(
        measure=measure,
        order_source=order_source,
        has_items=practice.item is not None,
        assumes_random_order=practice.item is None and assume_random_order,
        has_coarse_order=practice.has_coarse_order,
        repeat_count=practice.repeat_count,
        skills=skills,
        points=points.clear() if order_source == OrderSource.UNKNOWN else points,
    )


def _choose_measure(log: Log, measure: str | None) -> str:
    resolved = resolve_measure(log, measure, preferred=CORRECT)
    if measure is None and resolved == CORRECT and log.has_times:
        assert log.correct is not None
        if not ((log.correct == 0).any() and (log.correct == 1).any()):
            return TIME
    return resolved


def _test_gains(
    adjustment: Adjustment, is_tested: Bools, useful_gain: Floats, is_raw: bool, is_coarse: bool
) -> _Gains:
    """Run intersection-union tests: a verdict must hold under every assumption."""
    estimates, degrees_of_freedom = adjustment.estimates, adjustment.degrees_of_freedom
    gain = np.array([estimate.gain for estimate in estimates])
    error = np.array([estimate.standard_error for estimate in estimates]).clip(1e-12)
    half_width = _compute_critical_value(degrees_of_freedom) * error
    low, high = (gain - half_width).min(axis=0), (gain + half_width).max(axis=0)

    def reject(t_values: Floats) -> Bools:
        """Test that every t is positive, with the false discovery rate controlled over skills."""
        p_values = _compute_p_values(t_values.min(axis=0)[is_tested], degrees_of_freedom[is_tested])
        is_rejected = np.zeros(len(is_tested), np.bool_)
        is_rejected[is_tested] = compute_q_values(p_values) < ALPHA
        return is_rejected

    has_gain = reject(gain / error)
    if is_raw:
        return _Gains(
            adjustment.gain, low, high, {Reason.RAW_RISE: has_gain, Reason.RAW_NO_RISE: ~has_gain}
        )
    # Ties hide the learning within the first of them, which is often most of it.
    can_rule_out = (high < useful_gain) & (not is_coarse)
    reasons = {
        Reason.GAIN: has_gain,
        Reason.NO_USEFUL_GAIN: can_rule_out & (low <= 0) & reject((useful_gain - gain) / error),
        Reason.MULTIPLE_TESTING: (low > 0) | can_rule_out,
        Reason.COARSE_ORDER: high < useful_gain,
        Reason.ESTIMATES_DISAGREE: np.ptp(gain, axis=0) > half_width[0],
    }
    return _Gains(adjustment.gain, low, high, reasons)


def _compute_wallace_factor(degrees_of_freedom: Floats) -> Floats:
    """Return c in Wallace's normal approximation of Student's t: z² = c log(1 + t² / df)."""
    return degrees_of_freedom * ((8 * degrees_of_freedom + 1) / (8 * degrees_of_freedom + 3)) ** 2


def _compute_critical_value(degrees_of_freedom: Floats) -> Floats:
    factor = _compute_wallace_factor(degrees_of_freedom)
    return np.sqrt(degrees_of_freedom * np.expm1(Z_95**2 / factor))


def _compute_p_values(t_values: Floats, degrees_of_freedom: Floats) -> Floats:
    factor = _compute_wallace_factor(degrees_of_freedom)
    z_values = np.sign(t_values) * np.sqrt(factor * np.log1p(t_values**2 / degrees_of_freedom))
    return np.array([math.erfc(z / math.sqrt(2)) / 2 for z in z_values])


def _tabulate_points(
    practice: Practice, adjustment: Adjustment | None, is_adjusted: Bools, measure: str
) -> pl.DataFrame:
    """Return one row for each skill and opportunity, in probabilities or in log time."""
    adjusted, low, high = values = np.full((3, len(practice.cell_skill)), np.nan)
    if adjustment is not None:
        cells, estimates = adjustment.cells, adjustment.estimates
        critical_value = _compute_critical_value(adjustment.degrees_of_freedom)
        half_width = critical_value[practice.cell_skill[cells]] * adjustment.curve_standard_error
        curves = [estimate.curve for estimate in estimates]
        adjusted[cells] = adjustment.curve
        low[cells] = np.min(curves, axis=0) - half_width
        high[cells] = np.max(curves, axis=0) + half_width
        values[:, ~is_adjusted[practice.cell_skill]] = np.nan
    observed = practice.average_cells(practice.average_steps(practice.outcome))
    if measure == TIME:
        observed, adjusted, low, high = -observed, -adjusted, -high, -low
    else:
        adjusted, low, high = values.clip(0, 1)

    starts = _find_point_starts(practice, np.isnan(adjusted))
    sizes = np.add.reduceat(practice.cell_size, starts)
    columns = {"observed": observed, "adjusted": adjusted, "low": low, "high": high}
    return pl.DataFrame(
        {
            "skill": practice.skill_names.gather(practice.cell_skill[starts]),
            "opportunity": practice.cell_opportunity[starts].round().astype(np.int64),
            "students": practice.cell_size[starts],
            **{
                name: np.add.reduceat(column * practice.cell_size, starts) / sizes
                for name, column in columns.items()
            },
        },
        nan_to_null=True,
    )


def _find_point_starts(practice: Practice, is_unadjusted: Bools) -> Ints:
    """Return the first cell of each point. A point's cells are all adjusted, or none is."""
    index = np.arange(len(practice.cell_skill)) - practice.cell_offsets[practice.cell_skill]
    bins = np.floor(np.log((index / MAX_SINGLE_OPPORTUNITY).clip(1)) / math.log(POINT_GROWTH))
    changes = np.diff(bins, prepend=0) + np.diff(is_unadjusted, prepend=False)
    return np.flatnonzero((index <= MAX_SINGLE_OPPORTUNITY) | (changes != 0))
