"""P-values and intervals for estimates that are nearly normal. Infinite degrees of freedom give the normal law."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from rayising.arrays import Floats
from rayising.stats.evidence import SMALLEST_PVALUE


def two_sided(z: ArrayLike, freedom: ArrayLike = np.inf) -> Floats:
    """Two-sided p-values, never 0. A z that is NaN gets 1."""
    tails = stdtr(np.asarray(freedom, float), -np.abs(np.asarray(z, float)))
    return np.asarray(np.clip(np.nan_to_num(2 * tails, nan=1.0), SMALLEST_PVALUE, 1.0))


def half_width(variance: Floats, freedom: Floats, alpha: float) -> Floats:
    """Half the width of intervals that cover with probability 1 - alpha."""
    distinct, which = np.unique(freedom, return_inverse=True)
    return np.asarray(-stdtrit(distinct, alpha / 2)[which] * np.sqrt(variance))
