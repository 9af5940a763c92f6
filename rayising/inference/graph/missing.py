"""Tests of pairs that hold when cells are missing at random (MAR), though not completely so.

A test of u and v uses the rows where its spins are observed. If what selects those rows depends on a spin on u's side
of the graph and on one on v's side, it ties u to v. There are two remedies, and the better one counts.

- Take the mask's drivers as given. Spins that are separated stay so whatever else is given, and a selection that
  depends on u alone, or on v alone, leaves their odds ratio as it is. This fails if both drive one mask.
- Assume the worst of every incomplete row. That needs no assumption, and costs little where such rows are few.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from rayising.arrays import Floats, Integers
from rayising.core.errors import some
from rayising.data.source import Source
from rayising.inference.graph.drivers import Drivers
from rayising.inference.graph.pairs import sorted_rows
from rayising.kernels.statistics.deviations import bennett
from rayising.kernels.tails.pooled import NO_SPIN
from rayising.stats.evidence import Evidence

_TWO_REMEDIES = math.log(2)


class MissingCells:
    """Lowers the scores, -log p, of tests that hold for cells missing completely at random. It never raises one."""

    def __init__(self, data: Source) -> None:
        self.data = data
        self.rows = sorted_rows(data)
        self.drivers = Drivers(data)

    def lowered(
        self, u: int, v: int, thirds: Integers, score: float, useful: float, enough: float, worst: Floats | None = None
    ) -> float:
        """The pair's least score given any one of `thirds`, which may hold NO_SPIN.

        A score below `useful` gives no evidence, and is not pursued. Above `enough` the answer may be a lower bound.
        `worst` is the `worst_case`, if that is at hand.
        """
        if score <= useful:
            return score
        worst = self.worst_case(u, v, thirds) if worst is None else worst
        settled = worst - _TWO_REMEDIES >= min(score, enough)
        score = min(score, worst[settled].min(initial=np.inf) - _TWO_REMEDIES)
        doubtful = np.flatnonzero(~settled)
        if len(doubtful) and not self.drivers.are_driven(np.array([u, v])).any():
            doubtful = doubtful[thirds[doubtful] != NO_SPIN]
            doubtful = doubtful[self.drivers.are_driven(thirds[doubtful])]
        for at in doubtful[np.argsort(worst[doubtful], kind="stable")]:
            if score <= useful or worst[at] - _TWO_REMEDIES >= score:
                break
            score = min(score, self._given_drivers(u, v, int(thirds[at]), worst[at]))
        return max(score, 0.0)

    def worst_case(self, u: ArrayLike, v: ArrayLike, thirds: ArrayLike) -> Floats:
        """Bounds from below on the scores of the complete data. A row moves the deviation and variance by 1 at most."""
        pooled, n_rows = self.rows.pooled(u, v, thirds)
        n_lost = self.data.n_samples - n_rows
        exponents = bennett(np.maximum(abs(pooled.deviation) - n_lost, 0), pooled.variance + n_lost)
        return np.asarray(exponents - math.log(2))

    def _given_drivers(self, u: int, v: int, third: int, worst: float) -> float:
        tested = {u, v, third} - {NO_SPIN}
        involved = self.drivers.closure(tested)
        if any(self._both_drive(mask, u, v) for mask in set(self.drivers.masks[list(involved)].tolist())):
            return worst
        spins = [u, v] if third == NO_SPIN else [u, v, third]
        rows = self.drivers.rows_given(spins, [], involved - tested)
        score = float(rows.neg_log_ps(0, 1, NO_SPIN if third == NO_SPIN else 2)[0])
        return score if involved == tested else max(score, worst) - _TWO_REMEDIES

    def _both_drive(self, mask: int, u: int, v: int) -> bool:
        """Whether a mask depends on each of two spins, given the other and its known drivers.

        This looks at two spins where the search looked at all, so it sees a driver that the search found too weak.
        """
        found = self.drivers.of(mask)
        if not found.spins or (found.are_all and not found.spins & {u, v}):
            return False
        rows = self.drivers.rows_given([u, v], [mask], set(found.spins - {u, v}))
        for place, spin in enumerate((u, v)):
            if spin in found.spins:
                continue
            pooled, _ = rows.pooled(place, 2, [1 - place, NO_SPIN])
            # A spin that is missing along with the mask can be neither given nor tested.
            if pooled.variance[0] > 1e-12 or found.are_all:
                score = rows.neg_log_ps(place, 2, 1 - place)[0]
            else:
                score = rows.neg_log_ps(place, 2)[0] if pooled.variance[1] > 1e-12 else math.inf
            if score <= -math.log(self.drivers.risk):
                return False
        return True

    def qualified(self, evidence: Evidence) -> Evidence:
        """The evidence, with a word on the drivers that were found. Its level then rests on having found them all."""
        if not (driven := sorted(self.drivers.seen.items())):
            return evidence
        labels = self.data.labels
        mask, found = driven[0]
        spins = some((repr(labels[spin]) for spin in sorted(found.spins)), 3)
        note = (
            f"Where cells are missing depends on other columns (for {labels[mask]!r}: {spins}). The test allows for it."
        )
        return replace(evidence, calibration="approximate").noting(note)
