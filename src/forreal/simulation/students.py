"""The students that a scenario describes: their learning curves, solving times and answers."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from forreal._utils.arrays import Bools, Floats, Ints
from forreal._utils.jit import jit_cached
from forreal.models.bkt.generative import sample_answer, sample_transition
from forreal.simulation.course import Course
from forreal.simulation.learner import Answers
from forreal.simulation.odds import compute_odds_ratio
from forreal.simulation.scenario import Bkt, Learning, Logistic, Scenario, Times

STEEP_LEARNING_LENGTH = 10  # the steep curve is constant from this opportunity on


class ScenarioCohort:
    """A block of a scenario's students.

    Noise is drawn per student and item rather than per position, so it is independent of the order.
    """

    def __init__(
        self, scenario: Scenario, course: Course, standardized_ability: Floats, rng: Generator
    ) -> None:
        learning_rng, time_rng, answer_rng = rng.spawn(3)
        shape = len(standardized_ability), len(course)
        starting_skill = compute_starting_skill(scenario, standardized_ability)
        self._course = course
        self._curves = _draw_learning_curves(
            scenario.learning, course, starting_skill, learning_rng
        )
        times, answers = scenario.solving_times, scenario.answers
        self._time_noise = None if times is None else _draw_time_noise(times, shape, time_rng)
        self._logit_noise = self._bkt_sampler = None
        if isinstance(answers, Logistic):
            self._logit_noise = _draw_logit_noise(answers, shape, answer_rng)
        elif isinstance(answers, Bkt):
            self._bkt_sampler = _BktSampler(answers, course, standardized_ability, answer_rng)
        if scenario.items.discrimination is not None:
            # This term is independent of the order, so it can be added to the noise.
            deviation = scenario.skill.sd * standardized_ability
            extra_skill = np.outer(deviation, course.slope * (course.discrimination - 1))
            for noise in (self._time_noise, self._logit_noise):
                if noise is not None:
                    noise -= extra_skill

    def answer(self, students: slice, orders: Ints) -> Answers:
        correct: Ints | None = None
        log_time = known = None
        if self._time_noise is not None:
            log_time = self._compute_latent_response(students, orders, self._time_noise)
        if self._logit_noise is not None:
            # The latent-variable form of logistic regression.
            latent_response = self._compute_latent_response(students, orders, self._logit_noise)
            correct = (latent_response < 0).view(np.int8)
        if self._bkt_sampler is not None:
            correct, known = self._bkt_sampler.sample_answers(students, orders)
        return Answers(log_time, correct, known)

    def _compute_latent_response(self, students: slice, orders: Ints, noise: Floats) -> Floats:
        course, response = self._course, np.empty(orders.shape)
        _fill_latent_response(
            orders,
            (course.difficulty, course.slope, course.skill.codes),
            self._curves.select_students(students),
            noise[students],
            np.empty(course.skill.count, np.int64),
            response,
        )
        return response


def compute_starting_skill(scenario: Scenario, standardized_ability: Floats) -> Floats:
    return scenario.skill.mean + scenario.skill.sd * standardized_ability


def compute_effective_difficulty(answers: Logistic, difficulty: Floats) -> Floats:
    """Return the difficulty that gives the same P(correct) at a skill of 0 without guessing."""
    if not answers.guess:
        return difficulty
    # The odds of a right answer are (guess + exp(offset - difficulty)) / (1 - guess).
    log_numerator = np.logaddexp(np.log(answers.guess), answers.offset - difficulty)
    return np.asarray(answers.offset - log_numerator + np.log1p(-answers.guess))


def _draw_logit_noise(answers: Logistic, shape: tuple[int, int], rng: Generator) -> Floats:
    noise = rng.logistic(-answers.offset, size=shape)
    if answers.guess:
        noise[rng.random(shape) < answers.guess] = -np.inf  # right at any skill
    return noise


def _draw_time_noise(times: Times, shape: tuple[int, int], rng: Generator) -> Floats:
    if times.tails is not None:
        return times.noise * rng.standard_t(times.tails, shape)
    noise = np.empty(shape)
    _fill_normal(float(times.noise), rng, noise.ravel())
    return noise


@jit_cached
def _fill_normal(sd: float, rng: Generator, noise: Floats) -> None:
    """Fill `noise` [n] with the variates that numpy would draw, three times as fast."""
    for index in range(len(noise)):
        noise[index] = sd * rng.standard_normal()


class _LearningCurves(NamedTuple):
    """After n items of a skill, a student has gained `scale * gain[n]` if n >= `onset`, else 0."""

    starting_skill: Floats  # [students]
    gain: Floats  # [items]
    scale: Floats  # [students, skills]
    onset: Ints  # [students, skills]

    def select_students(self, students: slice) -> "_LearningCurves":
        return _LearningCurves(
            self.starting_skill[students], self.gain, self.scale[students], self.onset[students]
        )


def _draw_learning_curves(
    learning: Learning, course: Course, starting_skill: Floats, rng: Generator
) -> _LearningCurves:
    shape = len(starting_skill), course.skill.count
    scale = np.ones(shape) + learning.spread * rng.standard_normal((len(starting_skill), 1))
    onset = np.zeros(shape, np.int64)
    if learning.shape == "incremental":
        scale /= np.bincount(course.skill.codes)
    elif learning.shape == "step":
        onset[:] = rng.geometric(learning.chance, shape) if learning.chance else len(course)
    return _LearningCurves(starting_skill, _compute_gain(learning, len(course)), scale, onset)


def _compute_gain(learning: Learning, item_count: int) -> Floats:
    """Return the unscaled gain after 0, 1, ... items of a skill."""
    practice_count = np.arange(item_count)
    if learning.curve is not None:
        return np.array(learning.curve, np.float64).take(practice_count, mode="clip")
    if learning.shape == "incremental":
        return learning.gain * practice_count.astype(np.float64)
    if learning.shape == "steep":
        opportunity = np.minimum(practice_count + 1, STEEP_LEARNING_LENGTH)
        return np.asarray(learning.gain * np.log10(opportunity))
    return np.full(item_count, learning.gain, np.float64)


@jit_cached
def _fill_latent_response(
    orders: Ints,
    item_parameters: tuple[Floats, Floats, Ints],
    curves: _LearningCurves,
    noise: Floats,
    practice_counts: Ints,
    response: Floats,
) -> None:
    """Compute the linear predictor, difficulty - slope * skill, plus noise at each position.

    Shapes: `orders` and the output `response` [students, positions]; `noise` [students, items];
    each of `item_parameters` (difficulty, slope, skill code) [items]; the workspace
    `practice_counts` [skills].
    """
    difficulty, slope, item_skill = item_parameters
    starting_skill, gain, scale, onset = curves
    for student in range(len(orders)):
        for skill in range(len(practice_counts)):
            practice_counts[skill] = 0
        for index in range(orders.shape[1]):
            item = orders[student, index]
            skill = item_skill[item]
            practice_count = practice_counts[skill]
            practice_counts[skill] = practice_count + 1
            skill_level = starting_skill[student]
            if practice_count >= onset[student, skill]:
                skill_level += scale[student, skill] * gain[practice_count]
            linear_predictor = difficulty[item] - slope[item] * skill_level
            response[student, index] = linear_predictor + noise[student, item]


class _BktItemParameters(NamedTuple):
    """Arrays of shape [items]."""

    skill: Ints
    guess: Floats
    slip: Floats
    learn: Floats
    forget: Floats


class _BktSampler:
    """BKT students, with their uniform variates drawn in advance for each student and item."""

    def __init__(
        self, bkt: Bkt, course: Course, standardized_ability: Floats, rng: Generator
    ) -> None:
        def expand_to_items(setting: float | list[float]) -> Floats:
            values = np.asarray(setting, np.float64)
            return np.broadcast_to(values, course.skill.count)[course.skill.codes]

        learn = expand_to_items(bkt.learn)
        if bkt.learn_by_type is not None:
            learn = np.array(bkt.learn_by_type, np.float64)[course.type.codes]
        self._parameters = _BktItemParameters(
            skill=course.skill.codes,
            guess=expand_to_items(bkt.guess),
            slip=expand_to_items(bkt.slip),
            learn=learn,
            forget=expand_to_items(bkt.forget),
        )
        student_count = len(standardized_ability)
        shape = student_count, len(course)
        self._initial_state = rng.random((student_count, course.skill.count)) < np.array(bkt.prior)
        self._answer_uniforms = rng.random(shape)
        self._transition_uniforms = rng.random(shape)
        item_effect = bkt.difficulty * (course.difficulty - course.difficulty.mean())
        log_odds_ratio = np.outer(bkt.ability * standardized_ability, course.discrimination)
        log_odds_ratio -= item_effect
        self._odds_ratio = compute_odds_ratio(log_odds_ratio)

    def sample_answers(self, students: slice, orders: Ints) -> tuple[Ints, Bools]:
        """Return the answers, and the hidden state before each, in the shape of `orders`."""
        correct, known = np.empty(orders.shape, np.int8), np.empty(orders.shape, np.bool_)
        _fill_bkt_answers(
            orders,
            self._parameters,
            self._odds_ratio[students],
            (self._answer_uniforms[students], self._transition_uniforms[students]),
            self._initial_state[students].copy(),
            correct,
            known,
        )
        return correct, known


@jit_cached
def _fill_bkt_answers(
    orders: Ints,
    parameters: _BktItemParameters,
    odds_ratio: Floats,
    uniforms: tuple[Floats, Floats],
    state: Bools,
    correct: Ints,
    known: Bools,
) -> None:
    """Sample each student's hidden Markov chains and answers by ancestral sampling.

    Shapes: `orders` and the outputs `correct` and `known` [students, positions]; `odds_ratio` and
    both `uniforms` (answer, transition) [students, items]; `state` [students, skills], which holds
    the initial states and is updated in place.
    """
    item_skill, guess, slip, learn, forget = parameters
    answer_uniforms, transition_uniforms = uniforms
    for student in range(len(orders)):
        for index in range(orders.shape[1]):
            item = orders[student, index]
            is_known = state[student, item_skill[item]]
            known[student, index] = is_known
            correct[student, index] = sample_answer(
                is_known,
                guess[item],
                slip[item],
                odds_ratio[student, item],
                answer_uniforms[student, item],
            )
            # A low variate changes the state in either direction. Seeded logs depend on this.
            uniform = transition_uniforms[student, item]
            state[student, item_skill[item]] = sample_transition(
                is_known, learn[item], forget[item], 1 - uniform if is_known else uniform
            )
