"""Joining packed bits whose final size is not known in advance."""

import math
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile

import numpy as np

from rayising.arrays import Words
from rayising.core.errors import InputError

SPOOL_BYTES = 2**25
Planes = tuple[Words, Words | None]
"""Bits, and observed bits if a cell is missing."""


def joined(pieces: Iterable[Planes], axis: int) -> Planes:
    """The pieces side by side. Large data wait in a temporary file, so that memory never holds them twice."""
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        shapes = []
        for piece in pieces:
            present = [plane for plane in piece if plane is not None]
            spool.writelines(plane.tobytes() for plane in present)
            shapes.append((len(present), *piece[0].shape))
        if not shapes:
            raise InputError("The data have no rows.")
        whole = [max(shape[0] for shape in shapes), *shapes[0][1:]]
        whole[1 + axis] = sum(shape[1 + axis] for shape in shapes)
        planes = np.empty(whole, np.uint64)
        start = 0
        spool.seek(0)
        for shape in shapes:
            place = planes.swapaxes(1, 1 + axis)[:, start : start + shape[1 + axis]].swapaxes(1, 1 + axis)
            place[: shape[0]] = np.frombuffer(spool.read(8 * math.prod(shape)), np.uint64).reshape(shape)
            place[shape[0] :] = 2**64 - 1
            start += shape[1 + axis]
    return planes[0], planes[1] if len(planes) > 1 else None
