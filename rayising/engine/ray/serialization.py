"""Objects in transit between the driver and actors.

Ray hands every array over read-only, and numba compiles a kernel once for each writeability. So we pickle for
ourselves: writable arrays arrive as writable copies, and read-only ones stay in the object store's shared memory.
"""

import hashlib
import io
import pickle
import traceback
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import ray
from ray import cloudpickle

from rayising.arrays import Array, frozen
from rayising.core.errors import ClusterError, InputError, MixingError
from rayising.engine.cache import Cache
from rayising.engine.ray.courier import RayCourier
from rayising.engine.shipping import shipped_by

Serialized: TypeAlias = tuple[bytes, list[tuple[Any, bool]]]
"""A pickle, and its large buffers, or references to them, with whether each was writable."""

_INLINE_BYTES = 2**14
_SHARED_BYTES = 2**16


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        if type(thing) is np.ndarray and not (thing.flags.writeable or thing.flags.forc):
            return frozen, (thing.copy(),)  # numpy keeps the flag of contiguous arrays only.
        return super().reducer_override(thing)  # type: ignore[no-untyped-call]


def pack(thing: object) -> Serialized:
    buffers: list[tuple[Array, bool]] = []

    def inline(buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if raw.nbytes > _INLINE_BYTES:
            buffers.append((np.frombuffer(raw, np.uint8), not raw.readonly))
        return raw.nbytes <= _INLINE_BYTES

    file = io.BytesIO()
    _Pickler(file, protocol=5, buffer_callback=inline).dump(thing)  # type: ignore[no-untyped-call]
    return file.getvalue(), buffers


def unpack(serialized: Serialized, *, shared: bool) -> Any:
    """The object. With `shared`, its read-only arrays are views of the buffers, good for as long as Ray runs."""
    header, buffers = serialized
    return pickle.loads(header, buffers=[raw.copy() if writable or not shared else raw for raw, writable in buffers])


def size(serialized: Serialized) -> int:
    return len(serialized[0]) + sum(raw.nbytes for raw, _ in serialized[1])


class SharedBuffers:
    """The large buffers of recent tasks, in the object store by content. So data go to a node once, not once a loop."""

    def __init__(self, capacity: int) -> None:
        self.least_capacity = capacity
        self.references: Cache[Any] = Cache(capacity)

    def share(self, serialized: Serialized) -> Serialized:
        """The same task, with references in place of those buffers."""
        header, buffers = serialized
        self.references.capacity = max(self.least_capacity, self.references.capacity, 2 * size(serialized))
        return header, [(self._put(raw) if raw.nbytes > _SHARED_BYTES else raw, flag) for raw, flag in buffers]

    def _put(self, raw: Array) -> Any:
        key = hashlib.sha256(raw.data).digest()
        if (reference := self.references.get(key)) is None:
            reference = ray.put(raw)
            self.references.put(key, reference, raw.nbytes)
        return reference


def _fetched(serialized: Serialized) -> Serialized:
    header, buffers = serialized
    return header, [(ray.get(raw) if isinstance(raw, ray.ObjectRef) else raw, flag) for raw, flag in buffers]


class Runner:
    """An actor's current task. Its errors travel as values, so that they arrive as themselves."""

    def __init__(self, serialized: Serialized, courier: Any) -> None:
        self.serialized = serialized
        self.courier = None if courier is None else RayCourier(courier)
        self.task: Callable[[range], Any] | None = None

    def __call__(self, units: range) -> Serialized:
        try:
            with shipped_by(self.courier):
                return pack((self._loaded()(units), None))
        except Exception as error:
            return _pack_error(error)

    def _loaded(self) -> Callable[[range], Any]:
        try:
            self.task = self.task or unpack(_fetched(self.serialized), shared=True)
        except (ImportError, AttributeError) as error:
            raise ClusterError(
                f"The workers cannot load the code that was sent to them: {error}. Install that module on them, "
                "or define your function in the script itself."
            ) from None
        return self.task


def _pack_error(error: Exception) -> Serialized:
    """The error itself if it survives pickling, and otherwise a `RuntimeError` with its traceback."""
    trace = "On the worker:\n" + "".join(traceback.format_exception(error))
    if not isinstance(error, InputError | MixingError):
        error.add_note(trace)
    try:
        serialized = pack((None, error))
        unpack(serialized, shared=True)
    except Exception:
        return pack((None, RuntimeError(trace)))
    return serialized
