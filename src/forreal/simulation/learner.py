"""The base class of custom simulated learners."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from forreal._utils.arrays import Bools, Floats, Ints
from forreal.errors import InputError
from forreal.simulation.course import Course


@dataclass(frozen=True, eq=False)
class Answers:
    """A student's outcome at every position of an order, before any stopping rule is applied.

    Give `log_time`, `correct` or both. Each array has one value per item, in the order served.

    Parameters
    ----------
    log_time
        The natural logarithm of each solving time.
    correct
        1 or True for a right answer, 0 or False for a wrong one.
    known
        The hidden knowledge state before each answer. It becomes `simulation.known`.

    Examples
    --------
    >>> answers = forreal.Answers(log_time=[3.2, 2.9, 4.1], correct=[1, 1, 0])
    >>> answers.known is None
    True
    """

    log_time: Floats | None = None
    correct: Ints | Bools | None = None
    known: Bools | None = None


class Cohort(Protocol):
    """Students whose random variates are already drawn, so every policy gets the same ones."""

    def answer(self, students: slice, orders: Ints) -> Answers:
        """Return the answers [students, items] of a slice of the cohort to `orders`."""


class Learner:
    """A model of how a simulated student answers. Subclass it and define `answer`.

    The scenario still provides the items, the starting skills and the stopping rules.

    Examples
    --------
    >>> class Constant(forreal.Learner):
    ...     def answer(self, course, order, skill, rng):
    ...         return forreal.Answers(correct=course.difficulty[order] < skill + 23)
    >>> simulation = forreal.simulate("diverse", learner=Constant(), students=5)
    >>> simulation.to_frame().height
    500
    """

    def answer(self, course: Course, order: Ints, skill: float, rng: Generator) -> Answers:
        """Simulate one student on every item.

        Parameters
        ----------
        course
            The items' true parameters, by item index: `names`, `difficulty`, `slope`,
            `discrimination`, `skill` and `type`.
        order
            The item indices in the order served.
        skill
            The student's starting skill.
        rng
            The only source of randomness to use, so that a seed reproduces the answers.

        Returns
        -------
        Answers
            One value per item of `order`.
        """
        raise InputError(
            f"The learner {type(self).__name__} must define "
            "answer(self, course, order, skill, rng)."
        )

    def create_cohort(self, course: Course, skill: Floats, rng: Generator) -> Cohort:
        """Create a block of students. Override it to vectorize `answer` over students.

        Parameters
        ----------
        course
            As for `answer`.
        skill
            Each student's starting skill.
        rng
            The source of all of the block's random variates.

        Returns
        -------
        Cohort
            An object whose `answer(students, orders)` takes a slice of the block and orders of
            shape [students, items], and returns `Answers` of that shape.
        """
        return _SequentialCohort(self, course, skill, rng.integers(2**63, size=len(skill)))


@dataclass(frozen=True, eq=False)
class _SequentialCohort:
    """Calls `Learner.answer` once per student, and validates what it returns."""

    learner: Learner
    course: Course
    starting_skill: Floats
    seeds: Ints

    def answer(self, students: slice, orders: Ints) -> Answers:
        arguments = zip(orders, self.starting_skill[students], self.seeds[students], strict=True)
        answers = [
            self.learner.answer(self.course, order, float(skill), np.random.default_rng(seed))
            for order, skill, seed in arguments
        ]
        log_time, correct, known = (
            self._stack_field(answers, name) for name in ("log_time", "correct", "known")
        )
        if log_time is None and correct is None:
            raise self._build_error("a log_time or correct")
        if correct is not None and not np.isin(correct, (0, 1)).all():
            raise self._build_error("only 0 and 1 in correct")
        return Answers(
            log_time,
            None if correct is None else correct.astype(np.int8),
            None if known is None else known.astype(np.bool_),
        )

    def _stack_field(self, answers: list[Answers], name: str) -> NDArray[Any] | None:
        rows: list[Any] = [getattr(student_answers, name, None) for student_answers in answers]
        if all(row is None for row in rows):
            return None
        if any(np.shape(row) != (len(self.course),) for row in rows):
            raise self._build_error(f"a value of {name} for each of the {len(self.course):,} items")
        stacked = np.array(rows, np.float64)
        if not np.isfinite(stacked).all():
            raise self._build_error(f"only finite numbers in {name}")
        return stacked

    def _build_error(self, expected: str) -> InputError:
        name = type(self.learner).__name__
        return InputError(f"The learner {name} must return forreal.Answers with {expected}.")
