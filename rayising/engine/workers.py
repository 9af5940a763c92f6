"""The seam between algorithms and whatever runs them, and its in-process side."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController

from rayising.core.errors import check_count
from rayising.engine.cores import n_cores

T = TypeVar("T")


class Workers(Protocol):
    """Threads or Ray actors."""

    @property
    def size(self) -> int:
        """How many tasks can run at once just now."""

    @property
    def window(self) -> int:
        """How many tasks to have under way, so that nobody idles while the oldest is awaited."""

    @property
    def task_seconds(self) -> float:
        """How long a task should last, for the cost of sending it not to matter."""

    def bind(self, task: Callable[[range], T]) -> AbstractContextManager[Callable[[range], Future[T]]]:
        """Hand `task` and its data to the workers once, and give a function that starts it on a range of units."""


@lru_cache(maxsize=1)
def _native_pools(n_modules: int) -> Any:
    """The loaded BLAS libraries. Finding them takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController()


@contextmanager
def _as_controlling_thread() -> Iterator[None]:
    """threadpoolctl lets only the first thread that set OpenBLAS's limit change it, until that claim is cleared."""
    OpenBLASController.clear_controlling_thread(force=True)
    yield
    OpenBLASController.clear_controlling_thread()


class _OneBlasThread(ContextDecorator):
    """While units run, BLAS gets one thread: the cores are taken, and its sums depend on how many it has.

    The setting belongs to the process and loops may end in any order, so the last one out restores it.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                with _as_controlling_thread():
                    self.limits = _native_pools(len(sys.modules)).limit(limits=1, user_api="blas")
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                with _as_controlling_thread():
                    self.limits.restore_original_limits()


one_blas_thread = _OneBlasThread()


class Threads:
    """Threads of this process; kernels release the GIL. One thread means the caller's own."""

    task_seconds = 0.02

    def __init__(self, size: int) -> None:
        self.size = size
        self.window = 3 * size - 2
        self.pool = ThreadPoolExecutor(size, "rayising")

    @contextmanager
    def bind(self, task: Callable[[range], T]) -> Iterator[Callable[[range], Future[T]]]:
        yield lambda units: _run_here(task, units) if self.size == 1 else self.pool.submit(task, units)


def _run_here(task: Callable[[range], T], units: range) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(task(units))
    return future


SERIAL = Threads(1)
"""What runs the work that a unit starts itself."""
_current: ContextVar[Workers | None] = ContextVar("workers", default=None)


@cache
def _all_cores(process: int) -> Threads:
    """One pool for each process: a forked child does not inherit its parent's threads."""
    return Threads(n_cores())


def current() -> Workers:
    return _current.get() or _all_cores(os.getpid())


def _after_fork() -> None:
    """A child has neither its parent's threads nor its link to Ray, so it works on threads of its own."""
    one_blas_thread.lock = threading.Lock()
    inherited = _current.get()
    if inherited is not SERIAL:
        _current.set(Threads(inherited.size) if isinstance(inherited, Threads) else None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def using(workers: Workers) -> Iterator[None]:
    token = _current.set(workers)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def threads(n: int | None = None) -> Iterator[None]:
    """Run the calls inside on threads of this process. Results do not depend on their number.

    Parameters
    ----------
    n
        The number of threads. By default, and outside any such block, there is one for each core, within a
        container's CPU quota.

    Returns
    -------
    context manager
        It gives no value.

    Examples
    --------
    >>> import rayising as ri
    >>> with ri.threads(1):
    ...     ri.sample(ri.models.chain(4, 0.5), 100, seed=0)
    Samples(100 rows x 4 spins)
    """
    workers = Threads(n_cores() if n is None else check_count("The number of threads", n))
    try:
        with using(workers):
            yield
    finally:
        workers.pool.shutdown(wait=False, cancel_futures=True)
