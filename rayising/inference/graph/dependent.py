"""Tests of a few pairs, on rows that may depend on each other."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.data.runs import RowLabels
from rayising.data.source import Source
from rayising.stats.batches import Batches, windows
from rayising.stats.centred_spins import MAX_SERIES, covariances
from rayising.stats.design_effect import BatchShares


def corrected_pair_tests(
    data: Source, batches: Batches, u: Integers, v: Integers, neg_log_ps: Floats, test: Callable[[RowLabels], Floats]
) -> tuple[Floats, dict[str, Any]]:
    """The p-values of tests of these pairs, and the fields of their `Evidence`.

    `neg_log_ps` is what they gave for independent rows. `test` gives the same for other strata, as a pair must also
    show within windows of time.
    """
    strata = windows(data, batches)
    if len(u) and strata is not None and strata is not data.strata:
        neg_log_ps = np.minimum(neg_log_ps, test(strata))
    pvalues = np.ones(len(u))
    design_effects = np.ones(len(u))
    for start in range(0, len(u), MAX_SERIES):
        some = slice(start, start + MAX_SERIES)
        effects = covariances(data, batches, u[some], v[some], strata).effects
        pvalues[some] = effects.corrected(neg_log_ps[some])
        design_effects[some] = effects.value
    return pvalues, {
        "calibration": "approximate",
        "route": "design-effect",
        "design_effect": float(np.median(design_effects)) if len(u) else 1.0,
        "n_effective_batches": BatchShares.of(batches).n_effective,
    }
