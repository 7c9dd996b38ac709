"""The base class of ordering policies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from forreal._utils.arrays import Bools, Ints
from forreal.errors import InputError
from forreal.ordering.history import History


@dataclass(frozen=True, eq=False)
class OrderBatch:
    """The item orders for one or more consecutive students."""

    orders: Ints  # int32 [students, items]
    explored: Bools | None = None  # [students]: got a random order. None means all False


class Policy:
    """A rule for the order in which a student gets the items. Subclass it and define `order`.

    A policy is stateless: it reads only the history. The same object therefore works in
    `simulate`, `race`, `next_order` and a `Sequencer`.

    Attributes
    ----------
    adaptive : bool
        Whether the policy reads the attempts. Set it to False in a subclass that reads only the
        base order, so that its students can be simulated in parallel.

    Examples
    --------
    >>> class Reversed(forreal.Policy):
    ...     def order(self, history, rng):
    ...         return history.base[::-1]
    >>> forreal.next_order(items=["halves", "thirds", "ratios"], policy=Reversed()).order
    ['ratios', 'thirds', 'halves']
    """

    adaptive: ClassVar[bool] = True

    @property
    def name(self) -> str:
        """The name in results and saved states. By default, the name of the class."""
        return type(self).__name__

    def order(self, history: History, rng: Generator) -> ArrayLike:
        """Return the next student's order.

        Parameters
        ----------
        history
            The items and the first attempts so far: `items`, `names`, `base`, `students`,
            `attempts(n)` and `mean_hardness(n)`.
        rng
            The only source of randomness to use, so that a seed reproduces the order.

        Returns
        -------
        array of int
            A permutation of the item indices, 0 to `history.items - 1`.
        """
        raise InputError(f"The policy {self.name} must define order(self, history, rng).")

    def serve(self, history: History, student_count: int, rng: Generator) -> OrderBatch:
        """Return the orders of the next students. The default calls `order` for one student.

        Parameters
        ----------
        history, rng
            As for `order`.
        student_count
            The maximum number of orders to return.

        Returns
        -------
        OrderBatch
            At least one order, and only those that do not depend on further attempts.
        """
        order = np.asarray(self.order(history, rng))
        if order.ndim != 1 or not np.array_equal(np.sort(order), np.arange(history.items)):
            raise InputError(
                f"The policy {self.name} must return each index from 0 to {history.items - 1} "
                "once. Sort with numpy.argsort, or shuffle with rng.permutation."
            )
        return OrderBatch(order.astype(np.int32)[np.newaxis])


def draw_order(policy: Policy, history: History, rng: Generator) -> tuple[Ints, bool]:
    """Return one student's order, and whether the policy chose to shuffle it."""
    batch = policy.serve(history, 1, rng)
    return batch.orders[0], batch.explored is not None and bool(batch.explored[0])
