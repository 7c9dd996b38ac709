"""A scenario's stopping rules: which of the planned attempts a simulated student makes."""

import numpy as np
from numpy.random import Generator

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached
from forreal.errors import InputError
from forreal.models.bkt.recursion import advance_state, build_step_matrix
from forreal.simulation.course import Course
from forreal.simulation.learner import Answers
from forreal.simulation.mechanisms import Stopping, Tutor
from forreal.simulation.odds import shift_logit
from forreal.simulation.random_streams import RandomStream, RandomStreams

MIN_HAZARD = 1e-300  # numpy's geometric distribution rejects 0


class StoppingRules:
    """The stopping rules of a block of students, with their random variates drawn in advance."""

    def __init__(
        self, rules: Stopping, course: Course, standardized_ability: Floats, streams: RandomStreams
    ) -> None:
        self._rules, self._course = rules, course
        self._has_rules = any(setting is not None for _, setting in rules)
        rng = streams.create_rng(RandomStream.MAX_ATTEMPTS)
        self._max_attempts = _draw_max_attempts(rules, standardized_ability, len(course), rng)
        self._max_failures = None
        if rules.after_failure:
            rng = streams.create_rng(RandomStream.LEAVING)
            self._max_failures = rng.geometric(rules.after_failure, (len(standardized_ability), 1))

    def compute_attempt_mask(
        self, students: slice, orders: Ints, answers: Answers, is_available: Bools | None
    ) -> Bools | None:
        """Return which available cells of `orders` [students, positions] are attempted.

        In either mask, None means all cells.
        """
        if not self._has_rules:
            return is_available
        rules, course = self._rules, self._course
        success = _compute_success(rules, answers)
        if rules.mastery_threshold is not None:
            is_unmastered = self._compute_unmastered_mask(rules.mastery_threshold, orders, success)
            is_available = is_unmastered if is_available is None else is_available & is_unmastered
        mask = np.zeros(orders.shape, np.bool_)
        _fill_attempt_mask(
            orders,
            course.skill.codes,
            np.empty((0, 0), np.bool_) if is_available is None else is_available,
            (
                np.empty((0, 0)) if rules.budget is None else _get_log_time(answers, "budget"),
                np.empty((0, 0), np.int8) if rules.mastery is None else success,
            ),
            self._max_attempts[students],
            (rules.budget or 0.0) * course.difficulty.sum(),
            min(rules.mastery or len(course), len(course)),
            np.zeros((len(orders), course.skill.count), np.int64),
            mask,
        )
        if self._max_failures is not None:
            is_failure = mask & (success == 0)
            mask &= is_failure.cumsum(axis=1) - is_failure < self._max_failures[students]
        return mask

    def _compute_unmastered_mask(self, threshold: float, orders: Ints, success: Ints) -> Bools:
        tutor, skill = self._rules.tutor or Tutor(), self._course.skill
        mask = np.zeros(orders.shape, np.bool_)
        _fill_unmastered_mask(
            orders,
            skill.codes,
            success,
            (float(tutor.learn), tutor.guess, tutor.slip),
            threshold,
            np.full((len(orders), skill.count), tutor.prior),
            mask,
        )
        return mask


def _draw_max_attempts(
    rules: Stopping, standardized_ability: Floats, item_count: int, rng: Generator
) -> Ints:
    """Draw each student's limit on attempts, from the rules that do not depend on outcomes."""
    student_count = len(standardized_ability)
    max_attempts = np.full(student_count, min(rules.max_items or item_count, item_count), np.int64)
    if rules.mean_items is not None:
        hazard: float | Floats = 1 / rules.mean_items
        if rules.ability:
            shift = rules.ability * standardized_ability
            hazard = np.maximum(shift_logit(1 / rules.mean_items, shift), MIN_HAZARD)
        max_attempts = np.minimum(max_attempts, rng.geometric(hazard, student_count))
    if rules.lengths is not None:
        weights = np.array(rules.lengths) / max(rules.lengths)  # so that the sum cannot overflow
        lengths = 1 + rng.choice(len(weights), student_count, p=weights / weights.sum())
        max_attempts = np.minimum(max_attempts, lengths)
    return max_attempts


def _get_log_time(answers: Answers, key: str) -> Floats:
    if answers.log_time is None:
        raise InputError(f"stopping.{key} needs solving times. Add [times] to the scenario.")
    return answers.log_time


def _compute_success(rules: Stopping, answers: Answers) -> Ints:
    """Return 1 where an attempt is neither wrong nor slow, or an empty array if no rule asks."""
    if not rules.success_keys:
        return np.empty((0, 0), np.int8)
    success = answers.correct
    if rules.slow_log_time is not None:
        is_fast = _get_log_time(answers, "slow_log_time") <= rules.slow_log_time
        success = is_fast if success is None else np.logical_and(success, is_fast)
    if success is None:
        raise InputError(
            f"stopping.{rules.success_keys[0]} needs answers. Add [answers] to the scenario, or "
            "set stopping.slow_log_time, above which a log time counts as a failure."
        )
    return success.astype(np.int8, copy=False)


@jit_cached
def _fill_unmastered_mask(
    orders: Ints,
    item_skill: Ints,
    success: Ints,
    tutor: tuple[float, float, float],
    threshold: float,
    p_known: Floats,
    mask: Bools,
) -> None:
    """Mark the cells at which the tutor's P(known) of the item's skill is below `threshold`.

    `tutor` is (learn, guess, slip). Shapes: `orders`, `success` and the zeroed output `mask`
    [students, positions]; `p_known` [students, skills], which holds the prior and is updated.
    """
    learn, guess, slip = tutor
    for student in range(len(orders)):
        for index in range(orders.shape[1]):
            skill = item_skill[orders[student, index]]
            known = p_known[student, skill]
            if known >= threshold:
                continue
            mask[student, index] = True
            emissions = (guess, 1 - slip) if success[student, index] else (1 - guess, slip)
            matrix = build_step_matrix(emissions[0], emissions[1], learn, 0.0)
            unknown, known = advance_state(1 - known, known, matrix)
            p_known[student, skill] = known / (unknown + known)


@jit_cached
def _fill_attempt_mask(
    orders: Ints,
    item_skill: Ints,
    is_available: Bools,
    outcomes: tuple[Floats, Ints],
    max_attempts: Ints,
    budget: float,
    mastery_streak: int,
    streaks: Ints,
    mask: Bools,
) -> None:
    """Scan each order, skipping mastered skills, until the budget or the attempt limit is reached.

    Shapes: `orders`, `is_available`, both `outcomes` (log time, success) and the zeroed output
    `mask` [students, items]; `item_skill` [items]; `max_attempts` [students]; the zeroed workspace
    `streaks` [students, skills]. An empty array disables the rule that reads it.
    """
    log_time, success = outcomes
    for student in range(len(orders)):
        total_log_time, attempt_count = 0.0, 0
        for index in range(orders.shape[1]):
            if len(is_available) and not is_available[student, index]:
                continue
            if len(success):
                skill = item_skill[orders[student, index]]
                if streaks[student, skill] >= mastery_streak:
                    continue
                streaks[student, skill] = (streaks[student, skill] + 1) * success[student, index]
            if len(log_time):
                total_log_time += log_time[student, index]
                if total_log_time > budget:
                    break
            mask[student, index] = True
            attempt_count += 1
            if attempt_count == max_attempts[student]:
                break
