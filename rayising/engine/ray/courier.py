"""An actor on the driver's node, which ships the driver's files to workers that cannot see them.

Files travel in chunks through Ray's object store, which sends a node each chunk once for as long as it has room.
The actor's class travels by value, so it uses only Ray and the standard library.
"""

import os
import sys
import tempfile
import threading
from functools import lru_cache
from typing import Any

import ray
from ray import cloudpickle
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

CHUNK_BYTES = 2**20
_TRIES = 3


class _Desk:
    """The courier's end on the driver's node."""

    def __init__(self, cache_bytes: int) -> None:
        self.chunk = lru_cache(cache_bytes // CHUNK_BYTES)(self._put)
        self.lock = threading.Lock()

    def serve(self, request: str, *arguments: Any) -> Any:
        """An `OSError` comes back as a value, so that it arrives as itself."""
        try:
            return getattr(self, request)(*arguments)
        except OSError as error:
            return error

    def stamp(self, path: str) -> tuple[int, int]:
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns

    def chunks(self, path: str, numbers: range) -> list[Any]:
        status = os.stat(path)
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        with self.lock:  # Or two workers that ask at once would each get an object of their own.
            return [self.chunk(path, version, number) for number in numbers]

    def _put(self, path: str, version: object, number: int) -> Any:
        with open(path, "rb") as file:
            file.seek(number * CHUNK_BYTES)
            return ray.put(file.read(CHUNK_BYTES))

    def write(self, path: str, content: bytes) -> None:
        handle, draft = tempfile.mkstemp(prefix=".", dir=os.path.dirname(path))
        with open(handle, "wb") as file:
            file.write(content)
        os.replace(draft, path)


def start_courier(cache_bytes: int) -> Any:
    """The handle of a new courier. It holds no CPU."""
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": 0, "max_concurrency": 4, "max_restarts": -1, "max_task_retries": -1}
    remote: Any = ray.remote(_Desk)
    return remote.options(scheduling_strategy=here, **options).remote(cache_bytes)


class RayCourier:
    """A worker's end: the `shipping.Courier` behind that handle."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    def _ask(self, *request: Any) -> Any:
        answer = ray.get(self.handle.serve.remote(*request))
        if isinstance(answer, OSError):
            raise answer
        return answer

    def stamp(self, path: str) -> tuple[int, int]:
        size, changed = self._ask("stamp", path)
        return size, changed

    def read(self, path: str, span: range, tries: int = _TRIES) -> bytes:
        numbers = range(span.start // CHUNK_BYTES, -(-span.stop // CHUNK_BYTES))
        try:
            chunks = ray.get(self._ask("chunks", path, numbers))
        except ray.exceptions.ObjectLostError:  # The courier was restarted, and its chunks went with it.
            if tries == 1:
                raise
            return self.read(path, span, tries - 1)
        first = span.start % CHUNK_BYTES
        return b"".join(chunks)[first : first + len(span)]

    def write(self, path: str, content: Any) -> None:
        self._ask("write", path, bytes(content))
