"""Adjusted p-values for many tests at once.

Each function takes the p-values of some of `n_tests` tests, by default all, and counts the others as 1. So a scan need
keep only its smallest p-values. The result is in the order given.

References
----------
Holm (1979), A simple sequentially rejective multiple test procedure.
Benjamini and Hochberg (1995), Controlling the false discovery rate.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Floats


def bonferroni(pvalues: ArrayLike, n_tests: ArrayLike | None = None) -> Floats:
    """Family-wise control under any dependence. A test with a share w of the level has `n_tests` = 1 / w."""
    pvalues = np.asarray(pvalues, float)
    return np.asarray(np.minimum(1.0, np.multiply(pvalues.size if n_tests is None else n_tests, pvalues)))


def holm(pvalues: ArrayLike, n_tests: int | None = None) -> Floats:
    """Family-wise control under any dependence, and never above Bonferroni's."""
    pvalues = np.asarray(pvalues, float)
    order = np.argsort(pvalues, kind="stable")
    n_left = (len(pvalues) if n_tests is None else n_tests) - np.arange(len(pvalues))
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(bonferroni(pvalues[order], n_left))
    return adjusted


def benjamini_hochberg(pvalues: ArrayLike, n_tests: ArrayLike | None = None) -> Floats:
    """Control of the false discovery rate, for independent or positively dependent tests.

    For discrete tests, `n_tests` may give for each p-value the number of tests that could have one as small.
    """
    pvalues = np.asarray(pvalues, float)
    order = np.argsort(pvalues, kind="stable")
    counts = np.broadcast_to(len(pvalues) if n_tests is None else n_tests, pvalues.shape)
    tests_per_rank = counts[order] / np.arange(1, len(pvalues) + 1)
    adjusted = np.empty(len(pvalues))
    adjusted[order] = np.minimum.accumulate(bonferroni(pvalues[order], tests_per_rank)[::-1])[::-1]
    return adjusted


ERROR_RATES = {"fdr": "false discovery rate", "fwer": "family-wise error rate"}
ADJUSTMENTS: dict[str, Callable[[ArrayLike, int], Floats]] = {"fdr": benjamini_hochberg, "fwer": holm}
"""What holds each of the `ERROR_RATES`."""
