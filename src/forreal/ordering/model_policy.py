"""The `model` policy: easiest first, by difficulty corrected for learning and drop-out."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from numpy.random import Generator

from forreal._utils.arrays import Floats
from forreal.item_difficulty.identifiability import assess_overall_order
from forreal.item_difficulty.mixed_model.design import MixedModelDesign
from forreal.item_difficulty.mixed_model.fit import FAST_SETTINGS, fit_mixed_model
from forreal.item_difficulty.mixed_model.outcomes import BinaryOutcome, Outcome, TimeOutcome
from forreal.item_difficulty.mixed_model.shrinkage import VarianceMarginalLikelihood
from forreal.item_difficulty.position_codes import PositionCodes, count_opportunities
from forreal.ordering.history import History
from forreal.ordering.permutations import sample_permutations, sample_sorted_orders
from forreal.ordering.policy import OrderBatch, Policy

# The model is refitted when the student count has grown by 1 / REFIT_GROWTH_DIVISOR.
REFIT_GROWTH_DIVISOR = 10
# Up to this many attempts, a request for a single order refits on all of them.
MAX_ATTEMPTS_FOR_FULL_REFIT = 500_000
# With fewer students, the prior on the items is part of the fit, which regularizes their trend.
# With more, shrinkage follows the fit: if an expert ordered the items by difficulty, a prior
# inside the fit would attribute that trend to learning.
MIN_STUDENTS_FOR_UNPENALIZED_FIT = 30
# Items are sorted by a lower confidence bound, this many posterior sds below the mean. An
# uncertain item thus comes earlier, where more students attempt it.
CONFIDENCE_BOUND_SDS = 1.0
# One shuffled student among n leaves a variance inflation of about n / 2.
MAX_INFLATION_PER_STUDENT = 30

# Memoized results of `_estimate_sort_keys`, by history and student count.
_sort_key_cache: WeakKeyDictionary[History, dict[int, Floats | None]] = WeakKeyDictionary()


class ModelPolicy(Policy):
    """Serve items by their posterior difficulty under an empirical Bayes prior."""

    @property
    def name(self) -> str:
        return "model"

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        last_refit, next_refit = compute_refit_points(history.students)
        if student_count == 1 and len(history.attempts().item) <= MAX_ATTEMPTS_FOR_FULL_REFIT:
            last_refit = history.students
        sort_keys = _get_sort_keys(history, last_refit)
        if sort_keys is None:
            sort_keys, next_refit = _get_sort_keys(history, history.students), history.students + 1
        if sort_keys is None:
            return OrderBatch(sample_permutations(history.items, 1, rng), np.ones(1, np.bool_))
        batch_size = min(student_count, next_refit - history.students)
        return OrderBatch(sample_sorted_orders(sort_keys, batch_size, rng))


def compute_refit_points(student_count: int) -> tuple[int, int]:
    """Return the student counts at the last and at the next refit of the geometric schedule."""
    last_refit, next_refit = 0, 1
    while next_refit <= student_count:
        last_refit = next_refit
        next_refit += max(next_refit // REFIT_GROWTH_DIVISOR, 1)
    return last_refit, next_refit


def _get_sort_keys(history: History, student_count: int) -> Floats | None:
    cache = _sort_key_cache.setdefault(history, {})
    if student_count not in cache:
        for stale_count in [count for count, keys in cache.items() if keys is not None]:
            del cache[stale_count]
        cache[student_count] = _estimate_sort_keys(history, student_count)
    return cache[student_count]


def _estimate_sort_keys(history: History, student_count: int) -> Floats | None:
    """Return each item's lower confidence bound on difficulty, or None if it is unidentified."""
    outcome = _build_outcome(history, student_count)
    if outcome is None:
        return None
    design = outcome.design
    is_penalized = design.student_count < MIN_STUDENTS_FOR_UNPENALIZED_FIT
    if not is_penalized and _is_order_too_fixed(design):
        return None
    fit = fit_mixed_model(outcome, replace(FAST_SETTINGS, shrink_items=is_penalized))
    precision = 1 / fit.equations.local_covariance[:, 0, 0]
    if is_penalized:
        prior_precision, posterior_mean = fit.equations.prior_precision[0], fit.item_effect
    else:
        score = (fit.item_effect - np.median(fit.item_effect)) * precision
        likelihood = VarianceMarginalLikelihood.from_scores(score, precision, 3 * outcome.scale)
        prior_precision = 1 / likelihood.variance
        precision += prior_precision
        posterior_mean = score / precision
    sort_keys = np.full(history.items, -CONFIDENCE_BOUND_SDS / np.sqrt(prior_precision))
    sort_keys[design.source_item] = posterior_mean - CONFIDENCE_BOUND_SDS / np.sqrt(precision)
    return sort_keys


def _is_order_too_fixed(design: MixedModelDesign) -> bool:
    positions = PositionCodes.from_positions(design.position)
    identifiability = assess_overall_order(
        design.item, PositionCodes(positions.codes[design.stage], positions.values)
    )
    return identifiability.variance_inflation > MAX_INFLATION_PER_STUDENT * design.student_count


def _build_outcome(history: History, student_count: int) -> Outcome | None:
    """Return the mixed model's data for the first students, or None without any outcome."""
    attempts = history.attempts(student_count)
    values = attempts.compute_outcomes()
    is_observed = ~np.isnan(values)
    if not is_observed.any():
        return None
    rows = slice(None) if is_observed.all() else is_observed
    opportunity = None
    if history.item_skill is not None and np.ptp(history.item_skill) > 0:
        skill = (history.item_skill - history.item_skill.min()).astype(np.int32)[attempts.item]
        opportunity = PositionCodes.from_positions(
            count_opportunities(attempts.starts, attempts.position, skill)[rows]
        )
    student = np.arange(attempts.student_count, dtype=np.int32).repeat(np.diff(attempts.starts))
    position = PositionCodes.from_positions(attempts.position[rows])
    design = MixedModelDesign.from_rows(
        student[rows], attempts.item[rows], position, opportunity, values[rows]
    )
    values = values[rows][design.source_row]
    if attempts.log_time is None:
        return BinaryOutcome.from_errors(design, values)
    return TimeOutcome(design, values, np.zeros(len(values), np.bool_))
