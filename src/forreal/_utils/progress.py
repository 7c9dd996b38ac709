"""Progress events and notices. The library is silent unless a listener is registered."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol


class Listener(Protocol):
    def start_task(self, label: str, total: int | None, /) -> int: ...
    def advance_task(self, task_id: int, step_count: int, /) -> None: ...
    def stop_task(self, task_id: int, /) -> None: ...
    def show_notice(self, message: str, /) -> None: ...


listeners: list[Listener] = []


@contextmanager
def track_task(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Report a task of `total` steps. Yields a function that takes a count of completed steps."""
    started = [(listener, listener.start_task(label, total)) for listener in listeners]

    def advance_progress(step_count: int) -> None:
        for listener, task_id in started:
            listener.advance_task(task_id, step_count)

    try:
        yield advance_progress
    finally:
        for listener, task_id in started:
            listener.stop_task(task_id)


def emit_notice(message: str) -> None:
    for listener in listeners:
        listener.show_notice(message)
