"""The array types that every room uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint64]
"""Packed bits. In samples: one array row a spin, sample i in bit i % 64 of word i // 64, and 1 for +1."""


def frozen(array: Array) -> Array:
    """A contiguous, read-only view. numba compiles a kernel again for each layout and writability."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
