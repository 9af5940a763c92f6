"""Do two groups of rows have one law? Permute the rows' labels within strata, then say what differs.

"The means are equal" and "the couplings are equal" together make the laws equal. So once the permutation test has
rejected, each of the two can be tested at the full level (closed testing).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.inference.coupling_shift import coupling_shift
from rayising.inference.evidence import MAX_WITNESSES, Evidence, Witnesses
from rayising.inference.resampling import Resampled, resample
from rayising.kernels import relabel
from rayising.kernels.counts import count_ones
from rayising.kernels.gaps import scores
from rayising.kernels.packing import unpack
from rayising.values.keys import derive
from rayising.values.samples import Samples

STATISTICS = ("spin max", "spin squares", "spin sum", "pair max", "pair squares", "pair sum")
MAX_SPINS = 4096
_UNTOLD = (
    "The groups, or their strata, are too small for this many spins to tell a change of couplings from one of means."
)


@dataclass(frozen=True)
class Relabellings:
    """The pooled rows as `kernels.relabel` takes them."""

    bits: Words
    sizes: Integers
    rates: Floats
    moments: Floats
    key: int

    @classmethod
    def of(cls, pooled: Samples, sizes: Integers, seed: int) -> Self:
        rates = count_ones(pooled.bits) / pooled.n_samples
        moments = np.zeros((2, pooled.n_spins * (pooled.n_spins + 1) // 2))
        relabel.null_moments(pooled.bits, sizes, rates, moments)
        return cls(pooled.bits, sizes, rates, moments, derive(seed, "relabellings"))

    def _run(self, copies: range) -> tuple[Floats, Floats]:
        gaps, out = np.empty(self.moments.shape[1]), np.empty((len(copies), len(STATISTICS)))
        relabel.relabelled_statistics(
            self.bits, self.sizes, self.rates, self.moments, self.key, copies.start, gaps, out
        )
        return gaps, out

    def __call__(self, copies: range) -> Floats:
        return self._run(copies)[1]

    @cached_property
    def gaps(self) -> Floats:
        """The data's own counts less their means."""
        return self._run(range(-1, 0))[0]

    @property
    def leverage(self) -> float:
        """The gap in a count when the groups' rates differ by 1 in every stratum."""
        return float((self.sizes.prod(axis=1) / self.sizes.sum(axis=1)).sum())

    def strongest(self, counts: slice) -> tuple[Integers, Floats]:
        """The places within `counts` that score highest, and their scores."""
        score = scores(self.gaps[counts], self.moments[1, counts])
        top = np.argsort(-score, kind="stable")[:MAX_WITNESSES]
        return top, score[top]


def permutation_test(pooled: Samples, sizes: Integers, *, alpha: float, seed: int, draws: int) -> Evidence:
    """`pooled` is complete and sorted by stratum, then group. `sizes` (strata, 2) has no zeros."""
    n_spins = pooled.n_spins
    copies = Relabellings.of(pooled, sizes, seed)
    cost = n_spins**2 * (2 + pooled.n_samples / 3000) + 0.2 * pooled.n_samples + 100 * len(sizes)
    found = resample(STATISTICS, copies(range(-1, 0))[0], copies, draws=draws, nanoseconds=cost)
    spins = _changed_means(copies, pooled.n_samples)
    means = min(1.0, float(spins.pvalue.min()))
    details: dict[str, Any] = {"means_pvalue": means, "dependence_pvalue": None, "differs": []}
    excess = np.mean(copies.gaps[:n_spins] ** 2 - copies.moments[1, :n_spins])
    evidence = found.evidence(
        effect=2 * float(np.sqrt(np.maximum(excess, 0.0))) / copies.leverage,
        effect_name="root mean square difference in means beyond chance",
    )
    pairs = Witnesses.none()
    if found.pvalue <= alpha and n_spins > 1:
        if shift := coupling_shift(pooled, sizes, seed):
            details["dependence_pvalue"], pairs = shift
        else:
            evidence = evidence.noting(_UNTOLD)
            if spins.pvalue.min() > alpha:
                pairs = _changed_pairs(copies, found)
    if found.pvalue <= alpha:
        tested = {kind: details[f"{kind}_pvalue"] for kind in ("means", "dependence")}
        details["differs"] = [kind for kind, own in tested.items() if isinstance(own, float) and own <= alpha]
    return replace(evidence, witnesses=_one_family(spins, pairs), details=details)


def _changed_means(copies: Relabellings, n_samples: int) -> Witnesses:
    """Fisher's exact test of each spin, times the number that vary. It holds however the dependence differs."""
    n_spins, totals = len(copies.bits), copies.sizes.sum(axis=1)
    top, _ = copies.strongest(slice(n_spins))
    counts = np.rint(copies.gaps[top] + copies.moments[0, top]).astype(np.int64)
    own = np.empty(len(top))
    for i, u in enumerate(top):
        column = unpack(copies.bits[u : u + 1], n_samples)[:, 0]
        ones = np.add.reduceat(column, np.cumsum(totals) - totals, dtype=np.int64)
        own[i] = relabel.stratified_fisher(counts[i], ones, copies.sizes)
    tries = max(1, int(np.count_nonzero(copies.moments[1, :n_spins])))
    return Witnesses(top, np.full(len(top), -1), 2 * copies.gaps[top] / copies.leverage, tries * own)


def _changed_pairs(copies: Relabellings, found: Resampled) -> Witnesses:
    """The pairs whose tables differ, for whatever reason, with the difference in covariance."""
    n_spins = len(copies.bits)
    top, score = copies.strongest(slice(n_spins, None))
    u, v = np.triu_indices(n_spins, 1)
    return Witnesses(u[top], v[top], 4 * copies.gaps[n_spins + top] / copies.leverage, found.tail("pair max", score))


def _one_family(spins: Witnesses, pairs: Witnesses) -> Witnesses:
    """Spins and pairs share the level equally."""
    u, v, effect, pvalue = map(np.concatenate, zip(spins, pairs, strict=True))
    return Witnesses(u, v, effect, 2 * pvalue).take(np.argsort(pvalue, kind="stable")).notable()
