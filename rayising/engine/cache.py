"""A cache that is bounded in bytes."""

import os
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """The values that were used last, as many as fit in `capacity` bytes. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.clear()

    def clear(self) -> None:
        self.lock = threading.Lock()
        self.entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self.n_bytes = 0
        self.process = os.getpid()

    def _locked(self) -> threading.Lock:
        if self.process != os.getpid():  # A thread that the fork left behind may hold the lock.
            self.clear()
        return self.lock

    def get(self, key: Hashable) -> T | None:
        with self._locked():
            if key not in self.entries:
                return None
            self.entries.move_to_end(key)
            return self.entries[key][0]

    def put(self, key: Hashable, value: T, n_bytes: int) -> None:
        with self._locked():
            if key in self.entries or n_bytes > self.capacity:
                return
            self.entries[key] = value, n_bytes
            self.n_bytes += n_bytes
            while self.n_bytes > self.capacity:
                _, (_, freed) = self.entries.popitem(last=False)
                self.n_bytes -= freed
