"""Statistics for a list of counts, from each one's gap to what a null expects and its variance."""

import numpy as np

from rayising.arrays import Floats
from rayising.kernels.departures import larger_surprise
from rayising.kernels.jit import kernel

_FLOOR = 0.05
"""Added to each variance, so that a count which can hardly vary does not turn rounding into evidence."""
_DAMPING = 0.5


@kernel
def scores(gaps: Floats, variances: Floats) -> Floats:
    """Bennett's exponent. A sum of independent terms, each within 1 of its mean, passes its gap with chance under
    exp(-score)."""
    out = np.empty(len(gaps))
    for i in range(len(gaps)):
        out[i] = larger_surprise(0.0, gaps[i], variances[i] + _FLOOR)
    return out


@kernel
def summarise(gaps: Floats, variances: Floats) -> tuple[float, float, float]:
    """The largest score, the sum of squared z with small counts damped, and the size of the gaps' sum."""
    peak = squares = total = 0.0
    for i in range(len(gaps)):
        peak = larger_surprise(peak, gaps[i], variances[i] + _FLOOR)
        squares, total = squares + gaps[i] ** 2 / (variances[i] + _DAMPING), total + gaps[i]
    return peak, squares, abs(total)


@kernel
def expected_squares(variances: Floats) -> float:
    """The null mean of the sum of squares of `summarise`."""
    total = 0.0
    for variance in variances:
        total += variance / (variance + _DAMPING)
    return total
