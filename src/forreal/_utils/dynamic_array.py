"""A one-dimensional array with amortized constant-time appends."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class DynamicArray:
    """An append-only array that takes the dtype of the first values appended.

    `initial_capacity` is allocated by the first `extend`. The operating system commits its pages
    only when they are written, so a generous capacity is cheap.
    """

    def __init__(self, initial_capacity: int = 0) -> None:
        self._buffer: NDArray[Any] = np.empty(0)
        self._initial_capacity = initial_capacity
        self.size = 0

    @property
    def values(self) -> NDArray[Any]:
        """A view of the values appended so far."""
        return self._buffer[: self.size]

    def extend(self, values: NDArray[Any]) -> None:
        new_size = self.size + len(values)
        if new_size > len(self._buffer):
            buffer = np.empty(max(new_size, 2 * self.size, self._initial_capacity), values.dtype)
            buffer[: self.size] = self.values
            self._buffer = buffer
        self._buffer[self.size : new_size] = values
        self.size = new_size
