"""Statistics for a list of counts, from each one's variance and its deviation from its null mean."""

from typing import Any

import numpy as np

from rayising.arrays import Floats
from rayising.kernels.base.jit import helper, kernel, reordered, shared

FLOOR = 0.05
"""Added to each variance, so that a count which can hardly vary does not turn rounding into evidence."""
DAMPING = 0.5
"""Added to each variance in a sum of squares, so that one chance event in a tiny count adds little."""


@shared
def bennett(deviation: Any, variance: Any) -> Any:
    """Bennett's exponent: z^2 / 2 for common events, and less for a coincidence of rare ones.

    A sum of independent terms, each within 1 of its mean, passes `deviation` with probability below exp(-exponent).
    """
    size = np.abs(deviation)
    return (variance + size) * np.log1p(size / np.maximum(variance, 1e-30)) - size


@helper
def larger_bennett(peak: float, deviation: float, variance: float) -> float:
    """The larger of `peak` and `bennett`, which is worked out only if it may be."""
    if deviation * deviation <= 2 * peak * variance or variance <= 1e-12:
        return peak
    return max(peak, float(bennett(deviation, variance)))


def scores(deviations: Floats, variances: Floats) -> Floats:
    """Each count's score, of which `summarise` gives the largest."""
    return np.asarray(bennett(deviations, variances + FLOOR))


@reordered
def summarise(deviations: Floats, variances: Floats) -> tuple[float, float, float]:
    """The largest score, the sum of squared z with small counts damped, and the size of the deviations' sum."""
    peak = squares = total = 0.0
    for start in range(0, len(deviations), 256):
        own = deviations[start : start + 256]
        spreads = variances[start : start + 256]
        rivals = 0
        for i in range(len(own)):
            squares = squares + own[i] ** 2 / (spreads[i] + DAMPING)
            total = total + own[i]
            rivals += own[i] ** 2 > 2 * peak * spreads[i]
        for i in range(len(own) if rivals else 0):
            peak = larger_bennett(peak, own[i], spreads[i] + FLOOR)
    return peak, squares, abs(total)


@kernel
def expected_squares(variances: Floats) -> float:
    """The null mean of the sum of squares of `summarise`."""
    total = 0.0
    for variance in variances:
        total += variance / (variance + DAMPING)
    return total
