"""The built-in ordering policies, and the parser of their names."""

from dataclasses import dataclass, fields
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from forreal._utils.formatting import format_list
from forreal.errors import InputError, format_option
from forreal.ordering.history import History
from forreal.ordering.model_policy import ModelPolicy
from forreal.ordering.permutations import (
    sample_permutations,
    sample_sorted_orders,
    shuffle_within_groups,
    shuffle_within_window,
)
from forreal.ordering.policy import OrderBatch, Policy

DEFAULT_POLICY = "random-share:0.05"  # safe on any log: most students get the base order
PAPER_POLICIES = ("first-k:20", "epsilon-greedy:0.05", "periodic:20")
MAX_INTEGER_PARAMETER = 1_000_000_000


@dataclass(frozen=True)
class _NamedPolicy(Policy):
    """A policy written `kind` or `kind:parameter`.

    A float field is a probability, and an int field is a positive count.
    """

    kind: ClassVar[str]

    def __post_init__(self) -> None:
        for field in fields(self):
            value, is_probability = getattr(self, field.name), field.type is float
            low, high = (0, 1) if is_probability else (1, MAX_INTEGER_PARAMETER)
            is_in_range = isinstance(value, Real) and low <= float(value) <= high
            if not (is_in_range and (is_probability or float(value).is_integer())):
                expected = "a number" if is_probability else "an integer"
                raise InputError(
                    f"The {field.name.replace('_', ' ')} of the policy {self.kind} must be "
                    f"{expected} from {low} to {high:,}, not {value}. "
                    f"Write it as in {self.kind}:{field.default}."
                )
            object.__setattr__(self, field.name, float(value) if is_probability else int(value))

    @property
    def name(self) -> str:
        values = (str(getattr(self, field.name)).removesuffix(".0") for field in fields(self))
        return ":".join([self.kind, *values])


@dataclass(frozen=True)
class Ordered(_NamedPolicy):
    """The base order for every student."""

    kind, adaptive = "ordered", False

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        return OrderBatch(np.tile(history.base, (student_count, 1)))


@dataclass(frozen=True)
class Random(_NamedPolicy):
    """An independent random order for each student."""

    kind, adaptive = "random", False

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        orders = sample_permutations(history.items, student_count, rng)
        return OrderBatch(orders, np.ones(student_count, np.bool_))


@dataclass(frozen=True)
class RandomShare(_NamedPolicy):
    """A random order with the given probability, and otherwise the base order."""

    kind, adaptive = "random-share", False
    probability: float = 0.05

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        explored = rng.random(student_count) < self.probability
        orders = np.tile(history.base, (student_count, 1))
        orders[explored] = sample_permutations(history.items, int(explored.sum()), rng)
        return OrderBatch(orders, explored)


@dataclass(frozen=True)
class Window(_NamedPolicy):
    """Each next item is drawn from the first `width` remaining items of the base order."""

    kind, adaptive = "window", False
    width: int = 10

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        return OrderBatch(shuffle_within_window(history.base, self.width, student_count, rng))


@dataclass(frozen=True)
class Levels(_NamedPolicy):
    """The base order split into levels of nearly equal size, each shuffled."""

    kind, adaptive = "levels", False
    level_count: int = 27

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        level = (np.arange(history.items) * self.level_count // history.items).astype(np.float64)
        return OrderBatch(shuffle_within_groups(history.base, level, student_count, rng))


@dataclass(frozen=True)
class FirstK(_NamedPolicy):
    """Explore-then-commit: random orders for the first students, then the order of their means."""

    kind = "first-k"
    sample_size: int = 20

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        if (remaining_count := self.sample_size - history.students) > 0:
            return Random().serve(history, min(student_count, remaining_count), rng)
        means = history.mean_hardness(self.sample_size)
        return OrderBatch(sample_sorted_orders(means, student_count, rng))


@dataclass(frozen=True)
class EpsilonGreedy(_NamedPolicy):
    """A random order with probability `epsilon`, otherwise the order of those students' means."""

    kind = "epsilon-greedy"
    epsilon: float = 0.05

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        # The means change only after a shuffled student, so the batch runs up to the next one.
        waiting_time = int(rng.geometric(self.epsilon)) if self.epsilon > 0 else student_count + 1
        batch_size = min(waiting_time, student_count)
        orders = sample_sorted_orders(history.mean_hardness(explored_only=True), batch_size, rng)
        explored = np.arange(1, batch_size + 1) == waiting_time
        if explored[-1]:
            orders[-1] = rng.permutation(history.items)
        return OrderBatch(orders, explored)


@dataclass(frozen=True)
class Periodic(_NamedPolicy):
    """The order of all students' means, recomputed every `period` students."""

    kind = "periodic"
    period: int = 20

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        count_since_update = history.students % self.period
        means = history.mean_hardness(history.students - count_since_update)
        batch_size = min(student_count, self.period - count_since_update)
        return OrderBatch(sample_sorted_orders(means, batch_size, rng))


_POLICY_CLASSES: dict[str, type[Policy]] = {
    "ordered": Ordered,
    "random": Random,
    "random-share": RandomShare,
    "window": Window,
    "levels": Levels,
    "first-k": FirstK,
    "epsilon-greedy": EpsilonGreedy,
    "periodic": Periodic,
    "model": ModelPolicy,
}


def resolve_policy(policy: str | Policy) -> Policy:
    """Return the policy with a name such as `window:10`. An omitted parameter has its default."""
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, str):
        raise InputError(f"A policy is a name or an instance of forreal.Policy, not {policy!r}.")
    kind, separator, parameter = (part.strip() for part in policy.lower().partition(":"))
    if kind not in _POLICY_CLASSES:
        names = format_list((cls().name for cls in _POLICY_CLASSES.values()), conjunction="or")
        raise InputError(
            f"There is no policy {policy!r}. {format_option('policy')} must be {names}."
        )
    policy_class = _POLICY_CLASSES[kind]
    if not separator:
        return policy_class()
    if not (issubclass(policy_class, _NamedPolicy) and fields(policy_class)):
        raise InputError(f"The policy {kind} takes no parameter. Write it as {kind}.")
    return policy_class(*[_parse_number(parameter)])


def is_built_in(policy: Policy) -> bool:
    return type(policy) in _POLICY_CLASSES.values()


def _parse_number(text: str) -> float | str:
    """Return the number in `text`, or else the quoted text, which validation then rejects."""
    try:
        return int(text) if text.lstrip("-").isdecimal() and len(text) < 100 else float(text)
    except ValueError:
        return repr(text)
