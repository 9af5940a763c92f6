"""Independence of spins whose rows depend on each other. The null is that the columns are independent as wholes."""

import math

from rayising.data.source import Source
from rayising.stats.batch_test import Candidates, Family, either_way, reassessed
from rayising.stats.batches import Batches, windows
from rayising.stats.centred_spins import covariances
from rayising.stats.evidence import Evidence, combine_components


def dependent_rows_test(
    data: Source, batches: Batches, independent: Evidence, seed: int, *, max_only: bool
) -> Evidence:
    """`independent` is the same test as if the rows were independent. Its witnesses are the candidates here."""
    candidates = Candidates.of(data.n_spins, independent.witnesses, seed)
    deviations = covariances(data, batches, candidates.u, candidates.v, windows(data, batches))
    pairs = Family(*deviations, math.comb(data.n_spins, 2), candidates.n_unselected_pairs)
    corrected = combine_components(
        [pairs.largest("max")] if max_only else pairs.components(),
        calibration="approximate",
        witnesses=reassessed(independent.witnesses, candidates.u, candidates.v, pairs.pvalues()),
        design_effect=pairs.design_effect,
        n_effective_batches=pairs.effects.shares.n_effective,
    )
    return either_way(corrected, independent)
