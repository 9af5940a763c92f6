"""Bennett's inequality, which prices a coincidence of rare events correctly where a z-score does not."""

import numpy as np

from rayising.arrays import Array, Floats


def bennett(gap: Array, variance: Array) -> Floats:
    """Minus the log of Bennett's bound on a sum of independent terms, each at most 1 from its mean."""
    size = abs(gap)
    return np.asarray((variance + size) * np.log1p(size / np.maximum(variance, 1e-30)) - size)
