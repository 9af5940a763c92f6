"""A hash of a task's content, by which the journal knows it again."""

import hashlib
import io
import pickle
import secrets
from types import FunctionType
from typing import Any

import numpy as np


class _Hasher(pickle.Pickler):
    """Writes arrays as their hashes, and inner functions as their place in the code and what they close over."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True
        self.digests: dict[int, tuple[object, str]] = {}

    def persistent_id(self, part: Any) -> object:
        if isinstance(part, FunctionType) and "<" in part.__qualname__:
            closed = [cell.cell_contents for cell in part.__closure__ or ()]
            place = part.__module__, part.__qualname__, list(part.__code__.co_positions())
            return place, closed, part.__defaults__, part.__kwdefaults__
        if type(part) is not np.ndarray or part.dtype.hasobject:
            return None
        if id(part) not in self.digests:
            digest = hashlib.sha256(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data).hexdigest()
            self.digests[id(part)] = part, f"{part.dtype} {part.shape} {digest}"
        return self.digests[id(part)][1]


def content_key(thing: object) -> str:
    """A hash of an object's content, which ignores where its parts lie and whether they are shared.

    What cannot be hashed, such as an object that refers to itself, gets a key that matches nothing.
    """
    file = io.BytesIO()
    try:
        _Hasher(file).dump(thing)
    except (pickle.PicklingError, AttributeError, RecursionError, TypeError, ValueError):
        return secrets.token_hex(16)
    return hashlib.sha256(file.getbuffer()).hexdigest()[:32]
