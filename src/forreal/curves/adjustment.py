"""Adjusted curves and their gains, under each assumption on drop-out and on item choice."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.curves.increments import Imputation, Transitions
from forreal.curves.item_effects import ItemModel
from forreal.curves.practice import Practice, accumulate_segments, divide_or_zero, sum_groups
from forreal.data.measure import CORRECT, TIME
from forreal.data.ragged import compute_offsets, get_segment_indices

# Fixed student effects hold if ability chooses the items, and random ones if logged outcomes do.
# These ratios of residual to student variance are above most logs', so the two bracket the truth.
STUDENT_SHRINKAGES = {CORRECT: 10.0, TIME: 3.0}
MIN_FEEDBACK_Z = 3.0  # from this value on, the point estimate has random student effects
ITEM_EFFECT_BOUND = 0.5  # in outcome sds; for item effects that the order leaves undetermined


class Estimate(NamedTuple):
    """The result under one pair of assumptions. Higher is better."""

    curve: Floats  # [adjusted cells]
    gain: Floats  # [skills]
    standard_error: Floats  # [skills]


class Adjustment(NamedTuple):
    estimates: list[Estimate]
    curve: Floats  # [adjusted cells]: the point estimate
    gain: Floats  # [skills]: the point estimate
    cells: Ints  # the adjusted cells
    curve_standard_error: Floats  # [adjusted cells]
    degrees_of_freedom: Floats  # [skills]
    unmatched_count: Floats  # [skills]: leavers who have no donor
    item_correction: Floats  # [skills]: the part of the raw gain that is due to item effects

    def widen(self, bias: Floats) -> "Adjustment":
        """Return a copy whose estimates have their gains moved by `bias` [skills], both ways."""
        estimates = [
            estimate._replace(gain=estimate.gain + sign * bias)
            for estimate in self.estimates
            for sign in (-1, 1)
        ]
        return self._replace(estimates=estimates)


class _AdjustedOutcome(NamedTuple):
    values: Floats  # [steps]
    influence: Floats  # [sequences]: on the gain, through the item effects
    squared_weights: Floats  # [sequences]: of the rows in the gain
    variance_inflation: Floats  # [skills]
    bias_bound: Floats  # [skills]
    is_preferred: Bools  # [skills]: whether to take the point estimate from this model


def adjust_curves(
    practice: Practice, measure: str, horizon: Ints, mean: Floats, sd: Floats
) -> Adjustment:
    """Adjust each skill's first `horizon` steps, which is 0 or at least 2, and not all 0.

    `mean` and `sd` describe each skill's outcomes. All three have shape [skills].
    """
    offsets = compute_offsets(horizon)
    cell_index = get_segment_indices(offsets)
    cell_skill = np.repeat(np.arange(practice.skill_count), horizon)
    cells = practice.cell_offsets[cell_skill] + cell_index
    step_skill = practice.sequence_skill[practice.step_sequence]
    transitions = Transitions(
        np.flatnonzero(practice.step_index + 1 < horizon[step_skill]),
        offsets[step_skill] + practice.step_index,
        practice.step_index,
        practice.average_steps(practice.outcome) > mean[step_skill],
        cell_skill,
    )
    by_streak, by_failure = transitions.attribute_drop_out()
    imputations = _create_imputations(transitions, by_streak, by_failure)

    # Students who stop after a streak keep their level, so later increments apply only to the rest.
    sizes = practice.cell_size[cells]
    log_retention = np.log1p(-transitions.sum_cells(by_streak) / sizes)
    retention = np.exp(accumulate_segments(log_retention, cell_index) - log_retention)
    log_opportunity = np.log(practice.cell_opportunity[cells])
    log_opportunity -= log_opportunity[offsets[cell_skill]]
    progress = divide_or_zero(log_opportunity, log_opportunity[offsets[cell_skill + 1] - 1])
    contrast = retention * _compute_contrast(progress, sizes, cell_skill, cell_index)
    step_weights = transitions.compute_step_weights(imputations[0], contrast, len(step_skill))

    def sum_sequences(values: Floats) -> Floats:
        return sum_groups(practice.sequence_skill, values)

    sequence = practice.step_sequence[transitions.steps]
    first_steps = np.flatnonzero(practice.step_index == 0)
    student_count = practice.cell_size[practice.cell_offsets[:-1]]
    estimates: list[Estimate] = []
    degrees_of_freedom: Floats = student_count.astype(np.float64) - 1
    curve, curve_standard_error = np.zeros((2, len(cells)))
    gain = np.zeros(len(horizon))
    shrinkage = STUDENT_SHRINKAGES[measure]
    for outcome in _adjust_for_items(practice, horizon > 0, step_weights, sd, shrinkage):
        # Satterthwaite's approximation: a few students may carry most of the weight.
        effective_count = divide_or_zero(
            sum_sequences(outcome.squared_weights) ** 2, sum_sequences(outcome.squared_weights**2)
        )
        degrees_of_freedom = np.minimum(degrees_of_freedom, effective_count - 1).clip(1)
        inflation = outcome.variance_inflation * (1 + 1 / degrees_of_freedom)
        start = sum_sequences(outcome.values[first_steps]) / student_count
        increments = transitions.compute_increments(outcome.values, imputations)
        if outcome.is_preferred.any():
            is_preferred = outcome.is_preferred[cell_skill]
            deviations = outcome.values[first_steps] - start[practice.sequence_skill]
            variance = _compute_curve_variance(
                practice,
                transitions,
                deviations / student_count[practice.sequence_skill],
                increments[0].influence * retention[transitions.cell],
                cell_index,
            )
            item_variance = sum_sequences(outcome.influence**2) + outcome.bias_bound**2
            variance += item_variance[cell_skill] * np.maximum(progress, 1 - progress) ** 2
            curve_standard_error[is_preferred] = np.sqrt(variance * inflation[cell_skill])[
                is_preferred
            ]
        for means, influence in increments:
            total = outcome.influence + sum_groups(
                sequence, influence * contrast[transitions.cell], len(first_steps)
            )
            changes = retention * means
            estimates.append(
                Estimate(
                    start[cell_skill] + accumulate_segments(changes, cell_index) - changes,
                    sum_groups(cell_skill, contrast * means, len(horizon)),
                    np.sqrt(inflation * sum_sequences(total**2) + outcome.bias_bound**2),
                )
            )
        point = estimates[-len(increments)]
        curve = np.where(outcome.is_preferred[cell_skill], point.curve, curve)
        gain = np.where(outcome.is_preferred, point.gain, gain)
    raw_values = practice.average_steps(practice.outcome)
    item_correction = sum_groups(step_skill, step_weights * (raw_values - outcome.values))
    unmatched = sum_groups(sequence, ~transitions.has_donor, len(first_steps))
    unmatched_count = sum_sequences(unmatched)
    return Adjustment(
        estimates,
        curve,
        gain,
        cells,
        curve_standard_error,
        degrees_of_freedom,
        unmatched_count,
        item_correction,
    )


def _create_imputations(
    transitions: Transitions, by_streak: Floats, by_failure: Floats
) -> list[Imputation]:
    """Return the distinct assumptions on drop-out. The first is the point estimate's."""
    imputations = [transitions.create_imputation(by_streak + by_failure)]
    if not transitions.stays.all():  # the last outcomes explain all drop-out
        imputations.append(transitions.create_imputation(1.0 * ~transitions.stays))
    if by_streak.any():  # ability explains leaving after a streak
        imputations.append(transitions.create_imputation(by_failure))
    if by_failure.any():  # ability also affects who leaves after a failure
        shifted = by_failure * (transitions.step_index > 0)
        imputations.append(transitions.create_imputation(by_streak + shifted, shifted))
    return imputations


def _compute_contrast(progress: Floats, sizes: Ints, skill: Ints, index: Ints) -> Floats:
    """Return each increment's weight in the curve's weighted least-squares slope on `progress`."""
    means = divide_or_zero(sum_groups(skill, sizes * progress), sum_groups(skill, sizes))
    weighted = sizes * (progress - means[skill])
    coefficients = weighted / sum_groups(skill, weighted * progress)[skill]
    # An increment raises every later point, and the coefficients sum to 0.
    return -accumulate_segments(coefficients, index)


def _compute_curve_variance(
    practice: Practice,
    transitions: Transitions,
    start_influence: Floats,
    influence: Floats,
    cell_index: Ints,
) -> Floats:
    """Sum the students' squared cumulative influences on each adjusted cell."""
    step_index = transitions.step_index
    after = accumulate_segments(influence, step_index)
    after += start_influence[practice.step_sequence[transitions.steps]]
    before_squared = (after - influence) ** 2
    changes = transitions.sum_cells(after**2 - before_squared)
    initial = transitions.sum_cells(before_squared * (step_index == 0))
    return np.asarray(accumulate_segments(changes + initial, cell_index) - changes).clip(0)


def _adjust_for_items(
    practice: Practice,
    is_adjusted: Bools,
    step_weights: Floats,
    sd: Floats,
    random_shrinkage: float,
) -> Iterator[_AdjustedOutcome]:
    """Yield the outcomes net of item effects, once for each model of the students."""
    weights = practice.distribute_steps(step_weights)

    def sum_rows(values: Floats, rows: Bools | slice = slice(None)) -> Floats:
        return sum_groups(practice.row_sequence[rows], values, len(practice.sequence_skill))

    if practice.item is None:
        yield _AdjustedOutcome(
            practice.average_steps(practice.outcome),
            np.zeros(len(practice.sequence_skill)),
            sum_rows(weights**2),
            np.ones(len(sd)),
            np.zeros(len(sd)),
            is_adjusted,
        )
        return
    skill = practice.sequence_skill[practice.row_sequence]
    rows = slice(None) if is_adjusted.all() else is_adjusted[skill]
    step_index = practice.step_index[practice.row_step[rows]]
    model = ItemModel(
        skill[rows], practice.row_sequence[rows], practice.item[rows], step_index, len(sd)
    )
    is_preferred = is_adjusted
    for shrinkage in (0.0, random_shrinkage):
        effects, residuals = model.fit(practice.outcome[rows], shrinkage)
        if shrinkage:
            is_preferred = np.abs(model.compute_feedback_z(effects, residuals)) > MIN_FEEDBACK_Z
        error = model.propagate_error(weights[rows], shrinkage)
        values = practice.outcome.copy()
        values[rows] -= effects
        yield _AdjustedOutcome(
            practice.average_steps(values),
            sum_rows(error.row_weights * residuals, rows),
            sum_rows((weights[rows] + error.row_weights) ** 2, rows),
            model.compute_variance_inflation(),
            ITEM_EFFECT_BOUND * sd * error.imbalance,
            is_preferred,
        )
