"""Null schemes, apart from statistics: any scheme serves any statistic through `Resampler`.

Where one pair of them is used all the time, such as column permutations with the independence statistics, a kernel
fuses the two. That is only a fast path, and the Monte Carlo loop cannot tell it from a `Resampler`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from rayising.arrays import Floats, Words
from rayising.data.samples import Samples

NullScheme: TypeAlias = Callable[[int], Words]
"""The bits of the resample with this number. Under the null, the data and their resamples are exchangeable.

Missing cells and strata stay where they are. The scheme must pickle, and depend on nothing but its number.
"""

SchemeFactory: TypeAlias = Callable[[Samples, int], NullScheme]
"""Makes the scheme for some data and a seed. The table of methods names it."""

Statistic: TypeAlias = Callable[[Words], Sequence[float] | Floats]
"""One or more statistics of a table's bits, each large when the null is in doubt."""


@dataclass(frozen=True)
class Resampler:
    """The statistics of numbered resamples, as `monte_carlo.resample` takes them."""

    scheme: NullScheme
    statistic: Statistic

    def __call__(self, resamples: range) -> Floats:
        return np.array([self.statistic(self.scheme(index)) for index in resamples])
