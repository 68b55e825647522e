"""Work spread over threads or a Dask cluster. Results never depend on how it is spread."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from halfseen.core import cluster
from halfseen.core.errors import InputError
from halfseen.core.machine import core_count
from halfseen.core.notes import Messages, holding_messages, track
from halfseen.core.options import command_line, on_command_line, option

T = TypeVar("T")
R = TypeVar("R")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_users: list[Any] = []


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Set how the calls inside a `with` block spread their work. Results don't depend on it.

    Parameters
    ----------
    jobs : int, optional
        How many threads to use. By default every core is used.
    scheduler : str, optional
        The address of a Dask scheduler to spread the work over.

    Returns
    -------
    context manager

    Examples
    --------
    >>> graph, _ = hs.networks.examples.les_miserables()
    >>> with hs.workers(jobs=1):
    ...     model = hs.BlockModel(k=3).fit(graph)
    """
    if jobs is not None and jobs != -1 and not 1 <= jobs <= 1024:
        raise InputError(
            f"{option('jobs')} must be between 1 and 1024, or -1 for every core, not {jobs}."
        )
    with ExitStack() as stack:
        stack.callback(_jobs.reset, _jobs.set(None if jobs == -1 else jobs))
        if scheduler:
            stack.callback(
                _cluster.reset, _cluster.set(stack.enter_context(cluster.connect(scheduler)))
            )
        yield


def thread_count() -> int:
    """How many threads the caller may use: one inside a task, so that nesting can't deadlock."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    return _jobs.get() or core_count()


def run_tasks(function: Callable[[T], R], items: Iterable[T], label: str = "Working") -> list[R]:
    """`function` of each item, in order, on the cluster if there is one. Both must pickle."""
    client = _cluster.get()
    if client is None:
        with serial_blas():
            return run_threads(function, items, label)
    calls = [partial(_on_one_thread, function, item, on_command_line()) for item in items]
    results = []
    for result, messages in track(cluster.results(client, calls), label, len(calls)):
        results.append(result)
        for tell in messages:
            tell()
    return results


def run_wide_tasks(
    function: Callable[[T], R], items: Sequence[T], label: str, long_ones: int | None = None
) -> list[R]:
    """`run_tasks`, for tasks that can use threads themselves. Too few to share out run in turn.

    If only some of them take long, `long_ones` says how many.
    """
    enough = (long_ones or len(items)) >= thread_count()
    if len(items) > 1 and (enough or _cluster.get() is not None):
        return run_tasks(function, items, label)
    return [function(item) for item in track(items, label)]


def run_threads(
    function: Callable[[T], R], items: Iterable[T], label: str | None = None
) -> list[R]:
    """`function` of each item, in order, on this machine's threads."""
    tasks = list(items)
    threads = thread_count() if len(tasks) > 1 else 1
    results = _pool(threads).map(function, tasks) if threads > 1 else map(function, tasks)
    return list(track(results, label, len(tasks)) if label else results)


def over_ranges(function: Callable[[int, int], R], n: int, size: int = 4096) -> list[R]:
    """`function(start, stop)` for consecutive slices of range(n), each `size` long."""
    return run_threads(lambda start: function(start, min(start + size, n)), range(0, n, size))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its own threads fight ours, and change the order of its sums."""
    # The limit is the whole process's, so the first to enter sets it and the last lifts it.
    with _blas_lock:
        _blas_users.append(_blas_users[0] if _blas_users else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_users.pop()
            if not _blas_users:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    # SciPy has a BLAS of its own, which numba calls; it must be loaded to be found.
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # as in a command, which is spared the import
        import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas")


def _on_one_thread(function: Callable[[T], R], item: T, for_command: bool) -> tuple[R, Messages]:
    with workers(jobs=1), serial_blas(), command_line(for_command), holding_messages() as messages:
        return function(item), messages


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    # joblib polls every 10 ms, which is longer than most of our tasks.
    return ThreadPoolExecutor(threads, initializer=setattr, initargs=(_this_thread, "is_worker", 1))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads don't survive a fork
    os.register_at_fork(  # nor may the child inherit the lock while another thread holds it
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_blas_lock.release,
    )
