"""From a policy's order to the order that a student meets: skips, self-selection and Elo."""

import math
from collections.abc import Callable

import numpy as np

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached
from forreal.simulation.course import Course
from forreal.simulation.learner import Answers
from forreal.simulation.mechanisms import Elo
from forreal.simulation.odds import shift_logit
from forreal.simulation.random_streams import RandomStream, RandomStreams
from forreal.simulation.scenario import Scenario

# Maps orders and the mask of available cells to answers and the mask of attempted cells. All are
# [students, positions], and a mask of None means all cells.
AttemptFunction = Callable[[Ints, Bools | None], tuple[Answers, Bools | None]]


class ItemSelector:
    """The item choices of a block of students, with their random variates drawn in advance."""

    def __init__(
        self,
        scenario: Scenario,
        course: Course,
        standardized_ability: Floats,
        streams: RandomStreams,
    ) -> None:
        self._scenario, self._course = scenario, course
        shape = len(standardized_ability), len(course)
        ability = standardized_ability[:, np.newaxis]
        self._is_skipped = None  # [students, items]
        if (skipping := scenario.skipping) is not None:
            difficulty = course.compute_standardized_difficulty()
            shift = skipping.ability * ability + skipping.difficulty * difficulty
            uniforms = streams.create_rng(RandomStream.SKIPPING).random(shape)
            self._is_skipped = uniforms < shift_logit(skipping.rate, shift)
        if not scenario.reorders_items:
            return
        self._log_weights = np.zeros(shape)  # of the students' own preferences
        if scenario.self_selection is not None:
            distance = course.compute_standardized_difficulty() - ability
            self._log_weights -= (distance / scenario.self_selection.width) ** 2 / 2
        rng = streams.create_rng(RandomStream.SELECTION)
        if scenario.elo is None:
            # Sorting by Gumbel-perturbed log weights samples without replacement.
            utility = self._log_weights + rng.gumbel(size=shape)
            self._chosen_orders = np.argsort(-utility, axis=1).astype(np.int32)
        else:
            self._uniforms = rng.random(shape)  # [students, positions]
            rating_rng = streams.select_block(0).create_rng(RandomStream.ITEM_RATINGS)
            rating_error = rating_rng.normal(0, scenario.elo.item_noise, len(course))
            self._item_rating = course.difficulty - course.difficulty.mean() + rating_error

    def select_items(
        self, students: slice, orders: Ints, explored: Bools, attempt_orders: AttemptFunction
    ) -> tuple[Ints, Bools | None]:
        """Return the orders that the students meet, and the mask of cells that are not skipped.

        A student whom the policy shuffled (`explored`) keeps that order. Skipped items are moved to
        the end, so that they give no practice. Without skips, the mask is None.
        """
        scenario, is_available = self._scenario, None
        if scenario.self_selection is not None and scenario.elo is None:
            orders = np.where(explored[:, np.newaxis], orders, self._chosen_orders[students])
        if self._is_skipped is not None:
            is_skipped = np.take_along_axis(self._is_skipped[students], orders, axis=1)
            orders = np.take_along_axis(orders, np.argsort(is_skipped, kind="stable"), axis=1)
            is_available = np.sort(~is_skipped, kind="stable")[:, ::-1].copy()
        if scenario.elo is not None and not explored.all():
            orders = self._run_elo(
                scenario.elo, students, orders.copy(), explored, is_available, attempt_orders
            )
        return orders, is_available

    def _run_elo(
        self,
        elo: Elo,
        students: slice,
        orders: Ints,
        explored: Bools,
        is_available: Bools | None,
        attempt_orders: AttemptFunction,
    ) -> Ints:
        """Permute `orders` in place, one position at a time for all students.

        An outcome depends only on the items up to its position, so answering the unfinished orders
        gives the final outcome there. This works for any learner and stopping rule.
        """
        item_count, stopping = orders.shape[1], self._scenario.stopping
        available_counts = item_count if is_available is None else is_available.sum(axis=1)
        candidate_counts = np.where(explored, 0, available_counts)
        # After an item of a mastered skill, whether the budget is exceeded depends on the next one.
        can_exit_early = not (stopping.budget and (stopping.mastery or stopping.mastery_threshold))
        rating = np.zeros(len(orders))
        for index in range(candidate_counts.max() - 1):
            _draw_next_items(
                orders,
                index,
                candidate_counts,
                (rating - elo.margin, self._item_rating, float(elo.width)),
                self._log_weights[students],
                self._uniforms[students],
                np.empty(item_count),
            )
            answers, is_attempted = attempt_orders(orders, is_available)
            advantage = rating - self._item_rating[orders[:, index]]
            error = self._compute_prediction_error(answers, index, advantage)
            rating += elo.k * (error if is_attempted is None else error * is_attempted[:, index])
            if can_exit_early and is_attempted is not None and not is_attempted[:, index:].any():
                break
        return orders

    def _compute_prediction_error(self, answers: Answers, index: int, advantage: Floats) -> Floats:
        """Return how much better the outcomes at `index` are than the ratings predict."""
        if answers.correct is not None:
            return np.asarray(answers.correct[:, index] - shift_logit(0.5, advantage))
        assert answers.log_time is not None
        baseline = self._course.difficulty.mean() - self._scenario.skill.mean
        return np.asarray(baseline - advantage - answers.log_time[:, index])


@jit_cached
def _draw_next_items(
    orders: Ints,
    index: int,
    candidate_counts: Ints,
    ratings: tuple[Floats, Floats, float],
    log_weights: Floats,
    uniforms: Floats,
    weights: Floats,
) -> None:
    """Swap into `orders[student, index]` an item of `orders[student, index:candidate_count]`.

    The item is drawn by inverse transform sampling. `ratings` holds the target [students], the
    item ratings [items] and the width of the Gaussian weight. Other shapes: `log_weights`
    [students, items]; `uniforms` [students, positions]; the workspace `weights` [items].
    """
    target, item_rating, width = ratings
    for student in range(len(orders)):
        order, stop = orders[student], candidate_counts[student]
        max_log_weight, total_weight = -math.inf, 0.0
        for candidate in range(index, stop):
            distance = (item_rating[order[candidate]] - target[student]) / width
            weights[candidate] = log_weights[student, order[candidate]] - distance * distance / 2
            max_log_weight = max(max_log_weight, weights[candidate])
        for candidate in range(index, stop):
            total_weight += math.exp(weights[candidate] - max_log_weight)
            weights[candidate] = total_weight
        chosen = index
        while chosen < stop - 1 and weights[chosen] <= uniforms[student, index] * total_weight:
            chosen += 1
        order[index], order[chosen] = order[chosen], order[index]
