"""The strongest pairs so far: a heap of rows (score, u, v, effect), weakest first. Ties go to the smaller (u, v)."""

import numpy as np

from rayising.arrays import Floats
from rayising.kernels.base.jit import helper, kernel


@helper
def _weaker(score: float, u: float, v: float, other: Floats) -> bool:
    return bool(score < other[0] or (score == other[0] and (u > other[1] or (u == other[1] and v > other[2]))))


@kernel
def push(heap: Floats, size: int, score: float, u: int, v: int, effect: float) -> int:
    """Offer a pair to the heap; return its new size."""
    at = size
    if size < len(heap):
        size += 1
        while at and _weaker(score, u, v, heap[(at - 1) // 2]):
            for column in range(4):
                heap[at, column] = heap[(at - 1) // 2, column]
            at = (at - 1) // 2
    elif _weaker(score, u, v, heap[0]):
        return size
    else:
        at = 0
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and _weaker(heap[child + 1, 0], heap[child + 1, 1], heap[child + 1, 2], heap[child]):
                child += 1
            if _weaker(score, u, v, heap[child]):
                break
            for column in range(4):
                heap[at, column] = heap[child, column]
            at = child
    heap[at, 0] = score
    heap[at, 1] = u
    heap[at, 2] = v
    heap[at, 3] = effect
    return size


def ranked(pairs: Floats) -> Floats:
    """Rows of heaps, strongest first."""
    return pairs[np.lexsort((pairs[:, 2], pairs[:, 1], -pairs[:, 0]))]


@helper
def bar_of(heap: Floats, size: int, floor: float) -> float:
    """The score that a pair must reach to enter."""
    return float(heap[0, 0]) if size == len(heap) else floor
