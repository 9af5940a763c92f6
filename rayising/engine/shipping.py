"""The driver's local files, as a worker on another machine reaches them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from rayising.engine.storage import Location


class Courier(Protocol):
    """Reads and writes on the driver's disk. A stamp is as in `Location.stamp`."""

    def stamp(self, path: str) -> tuple[int, int]:
        """Raises `FileNotFoundError` if there is no such file."""

    def read(self, path: str, span: range) -> bytes: ...
    def write(self, path: str, content: Any) -> None: ...


_courier: ContextVar[Courier | None] = ContextVar("courier", default=None)


@contextmanager
def shipped_by(courier: Courier | None) -> Iterator[None]:
    token = _courier.set(courier)
    try:
        yield
    finally:
        _courier.reset(token)


@dataclass(frozen=True)
class DriverFile:
    """A file on the driver's disk, with those methods of a `Location` that workers need."""

    courier: Courier
    path: str

    def stamp(self) -> tuple[int, int]:
        return self.courier.stamp(self.path)

    def is_file(self) -> bool:
        try:
            self.stamp()
        except FileNotFoundError:
            return False
        return True

    def open(self) -> Any:
        return pa.PythonFile(_Stream(self), mode="r")

    def write(self, content: Any) -> None:
        self.courier.write(self.path, content)


class _Stream(io.RawIOBase):
    def __init__(self, file: DriverFile) -> None:
        self.file = file
        self.size = file.stamp()[0]
        self.position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}[whence]
        return self.position

    def read(self, size: int = -1) -> bytes:
        stop = self.size if size < 0 else min(self.position + size, self.size)
        content = self.file.courier.read(self.file.path, range(self.position, stop))
        self.position += len(content)
        return content


def at_driver(file: Location) -> DriverFile | None:
    """The driver's own file of that path, if this is a worker that may have another disk. Otherwise None."""
    courier = _courier.get()
    return DriverFile(courier, file.path) if courier is not None and file.is_local else None
