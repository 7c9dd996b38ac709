"""Output to standard error: notices, and progress bars on a terminal."""

import sys
from itertools import count
from threading import RLock, Timer
from typing import TYPE_CHECKING

from forreal._utils.formatting import escape_control_characters

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

PROGRESS_DELAY_SECONDS = 1.0  # a task that ends sooner shows no bar
SHOW_CURSOR = "\x1b[?25h"


def print_to_stderr(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr, flush=True)


def restore_cursor() -> None:
    """Show the cursor, which an interrupted progress bar leaves hidden."""
    if sys.stderr.isatty():
        print(SHOW_CURSOR, file=sys.stderr)


class TerminalListener:
    """A progress listener that prints notices, and draws bars if standard error is a terminal."""

    def __init__(self) -> None:
        self._display = _create_progress_display() if sys.stderr.isatty() else None
        self._tasks: dict[int, tuple[TaskID, Timer]] = {}
        self._handles = count()
        self._lock = RLock()

    def start_task(self, label: str, total: int | None) -> int:
        handle = next(self._handles)
        if self._display is not None:
            timer = Timer(PROGRESS_DELAY_SECONDS, self._show_bar, [handle])
            timer.daemon = True
            with self._lock:
                task_id = self._display.add_task(
                    escape_control_characters(label), total=total, visible=False
                )
                self._tasks[handle] = task_id, timer
            timer.start()
        return handle

    def advance_task(self, task: int, steps: int) -> None:
        if self._display is not None:
            self._display.advance(self._tasks[task][0], steps)

    def stop_task(self, task: int) -> None:
        if self._display is not None:
            with self._lock:
                task_id, timer = self._tasks.pop(task)
                timer.cancel()
                self._display.remove_task(task_id)
                if not self._tasks:
                    self._display.stop()

    def show_notice(self, message: str) -> None:
        print_to_stderr(message)

    def _show_bar(self, handle: int) -> None:
        with self._lock:
            if self._display is not None and handle in self._tasks:
                self._display.update(self._tasks[handle][0], visible=True)
                self._display.start()


def _create_progress_display() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
