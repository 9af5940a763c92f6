"""The Ray side of the seam: each `cluster` block is a view of the one pool that the process has."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from pickle import PicklingError
from typing import TypeVar

import ray

from rayising.core.errors import InputError
from rayising.engine.ray import serialization
from rayising.engine.ray.pool import Binding, Pool
from rayising.engine.ray.session import check_same, connected

T = TypeVar("T")
_INLINE_BYTES = 2**14
"""A task this small rides with the call, which is quicker than the object store. It holds no views of arrays."""


class Actors:
    """At most `limit` of the pool's actors."""

    def __init__(self, pool: Pool, limit: int | None) -> None:
        self.pool = pool
        self.limit = limit

    @property
    def size(self) -> int:
        return max(1, min(len(self.pool.actor_set.ready), self.limit or len(self.pool.actor_set.ready)))

    @property
    def task_seconds(self) -> float:
        """How long a task should last: longer on a large cluster, so that the driver sees at most 400 a second."""
        return min(max(2.0, self.size / 400), 10.0)

    @property
    def window(self) -> int:
        return 3 * self.size

    @contextmanager
    def bind(self, task: Callable[[range], T]) -> Iterator[Callable[[range], Future[T]]]:
        self.pool.check_open()
        try:
            serialized = serialization.pack(task)
        except (TypeError, PicklingError) as error:
            raise InputError(f"This work cannot be sent to Ray's workers: {error}. Run it on threads.") from None
        n_bytes = serialization.size(serialized)
        if buffers := self.pool.actor_set.buffers:
            serialized = buffers.share(serialized)
        binding = Binding(serialized if n_bytes < _INLINE_BYTES else ray.put(serialized), n_bytes, self.limit)
        try:
            yield partial(self.pool.submit, binding)
        finally:
            self.pool.release(binding)


class _Shared:
    """The pool and its Ray, which last until the last block that uses them ends, in whatever thread."""

    lock = threading.Lock()
    stack = ExitStack()
    views: list[Actors] = []  # noqa: RUF012


@contextmanager
def actors(address: str, limit: int | None) -> Iterator[Actors]:
    with _Shared.lock:
        if _Shared.views:
            pool = _Shared.views[0].pool
            pool.check_open()
            check_same(address)
        else:
            with ExitStack() as stack:
                pool = Pool(stack.enter_context(connected(address, limit)))
                stack.callback(pool.close)
                _Shared.stack = stack.pop_all()
        view = Actors(pool, limit)
        _Shared.views.append(view)
    try:
        pool.resize([other.limit for other in _Shared.views])
        pool.wait_for_actors(limit)
        yield view
    finally:
        with _Shared.lock:
            _Shared.views.remove(view)
            if _Shared.views:
                pool.resize([other.limit for other in _Shared.views])
            else:
                _Shared.stack.close()
