"""A parallel map over threads or a Dask cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

from forreal._utils import progress
from forreal.errors import (
    InputError,
    OptionStyle,
    format_option,
    get_option_style,
    use_option_style,
)

Task = TypeVar("Task")
Output = TypeVar("Output")

CONNECT_TIMEOUT_SECONDS = 10

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)
_dask_client: ContextVar[Any] = ContextVar("dask_client", default=None)

_blas_lock = Lock()
_blas_limit_holders: set[object] = set()
_blas_limiters: dict[bool, Any] = {}  # by whether scipy's BLAS was loaded


@contextmanager
def parallel_config(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run each `parallel_map` in the block on `jobs` threads, or on the Dask `scheduler`.

    A setting that is None is inherited from the enclosing block. The default is all cores.
    """
    if jobs is not None and jobs < 1:
        raise InputError(
            f"{format_option('jobs')} must be 1 or more, not {jobs}. Omit it to use all cores."
        )
    connection = _connect_to_dask(scheduler) if scheduler else nullcontext(_dask_client.get())
    with connection as client, _limit_blas_threads():
        thread_token = _thread_count.set(jobs or _thread_count.get())
        client_token = _dask_client.set(client)
        try:
            yield
        finally:
            _thread_count.reset(thread_token)
            _dask_client.reset(client_token)


def parallel_map(
    function: Callable[[Task], Output], tasks: Sequence[Task], label: str | None = None
) -> list[Output]:
    """Return `[function(task) for task in tasks]`, with a progress bar named `label`.

    `function` must be pure and picklable, and each task must carry its own seed. The result is then
    the same on any number of threads, and on a cluster that loses a worker and repeats a task.
    """
    tracking = progress.track_task(label, len(tasks)) if label else nullcontext(lambda _: None)
    with tracking as advance_progress:
        if _dask_client.get() is not None:
            return _map_on_cluster(function, tasks, advance_progress)
        thread_count = min(_thread_count.get() or _count_cores(), len(tasks))
        if thread_count > 1:
            with _limit_blas_threads():
                return _map_on_threads(function, tasks, advance_progress, thread_count)
        outputs = []
        for task in tasks:
            outputs.append(function(task))
            advance_progress(1)
        return outputs


def _count_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _run_single_threaded(
    function: Callable[[Task], Output], task: Task, style: OptionStyle
) -> Output:
    # Every core already has a task, so a nested `parallel_map` runs serially.
    token = _thread_count.set(1)
    try:
        with use_option_style(style):
            return function(task)
    finally:
        _thread_count.reset(token)


@contextmanager
def _limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread: more would oversubscribe the cores, and change its rounding.

    The limit is process-wide, so the last block to exit restores the original.
    """
    holder, has_scipy = object(), "scipy.linalg" in sys.modules
    with _blas_lock:
        _blas_limit_holders.add(holder)
        if has_scipy not in _blas_limiters:
            _blas_limiters[has_scipy] = _find_blas_libraries(has_scipy).limit(limits=1)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_limit_holders.remove(holder)
            while _blas_limiters and not _blas_limit_holders:
                _blas_limiters.popitem()[1].restore_original_limits()


@cache
def _find_blas_libraries(has_scipy: bool) -> Any:
    """The search takes milliseconds. `has_scipy` keys the cache, as scipy loads its own BLAS."""
    import numpy  # noqa: F401 - loads numpy's BLAS
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _map_on_threads(
    function: Callable[[Task], Output],
    tasks: Sequence[Task],
    advance_progress: Callable[[int], None],
    thread_count: int,
) -> list[Output]:
    pool, style = ThreadPoolExecutor(thread_count), get_option_style()
    try:
        futures = [pool.submit(_run_single_threaded, function, task, style) for task in tasks]
        for future in as_completed(futures):
            if future.exception():
                break
            advance_progress(1)
        # In task order, so that the same error is raised on any number of threads.
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _map_on_cluster(
    function: Callable[[Task], Output],
    tasks: Sequence[Task],
    advance_progress: Callable[[int], None],
) -> list[Output]:
    import distributed

    client = _dask_client.get()
    address = client.scheduler.address
    # A partial hides its arguments from Dask, which would search them for keys. `function` may hold
    # a whole log, so it is sent once, as a task, which can be recomputed if a worker dies.
    function_future = client.submit(partial(_get_identity, function), pure=False)
    run_task = partial(_run_single_threaded, style=get_option_style())
    futures = [
        client.submit(partial(run_task, task=task), function_future, pure=False) for task in tasks
    ]
    try:
        for future in distributed.as_completed(futures, loop=client.loop, raise_errors=False):
            if future.status != "finished":
                break
            advance_progress(1)
        return [future.result() for future in futures]
    except distributed.KilledWorker as error:
        raise InputError(
            f"A task killed {error.allowed_failures + 1} Dask workers of the scheduler at "
            f"{address}. Give the workers more memory, or omit {format_option('scheduler')}."
        ) from error
    except CancelledError as error:
        raise InputError(
            f"Lost the connection to the Dask scheduler at {address}. Restart it, and rerun."
        ) from error


def _get_identity(value: Output) -> Output:
    return value


def _connect_to_dask(scheduler: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(
            f"{format_option('scheduler')} needs Dask. Install forreal's [cluster] extra."
        ) from None
    try:
        return distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler responds at {scheduler}. "
            f"Start one, or omit {format_option('scheduler')}."
        ) from error
