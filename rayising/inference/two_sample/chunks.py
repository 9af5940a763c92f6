"""The rows of two groups, dealt at random into chunks that are exchangeable under the null.

A family is a set of chunks of one size, whose labels may be permuted. A large stratum is one family. The rows of small
strata are matched one to one, and each run of matches is a family of two chunks.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.core.seeds import numpy_generator
from rayising.data.samples import Samples, observed_cells
from rayising.kernels.bits.reorder import take_groups
from rayising.kernels.pairs.counts import count_ones

_CHUNKS = 32
_FEWEST = 6
_MOST = 64
"""The usual number of chunks, the fewest for the smaller group, and about the most in all."""


@dataclass(frozen=True)
class Chunks:
    """The rows in parts: the chunks, family by family, and then what is left of each group, which only maxima see."""

    bits: Words
    observed: Words | None
    """None for complete data in one stratum."""
    starts: Integers
    sizes: Integers
    in_first: Array
    families: Integers
    """The first chunk of each family, and the number of chunks."""

    @classmethod
    def of(cls, pooled: Samples, sizes: Integers, seed: int) -> Self:
        rng = numpy_generator(seed, "chunks")
        large, matched, rest = _deal(sizes, rng)
        parts = [chunk for family in large + matched for chunk in family] + rest
        lengths = np.array([len(part) for part in parts])
        rows = np.concatenate(parts)
        bits, starts = take_groups(pooled.bits, rows, lengths)
        groups = np.searchsorted(np.cumsum(sizes), [part[0] for part in parts[:-2]], side="right") % 2
        families = np.cumsum([0, *map(len, large + matched)])
        observed = None
        if pooled.has_missing or len(sizes) > 1:
            observed = take_groups(observed_cells(pooled), rows, lengths)[0]
            # A family of matches mixes strata, so a cell counts only if its match is observed too.
            for chunk in families[len(large) : -1]:
                one = slice(starts[chunk], starts[chunk + 1])
                two = slice(starts[chunk + 1], starts[chunk + 2])
                observed[:, one] = observed[:, two] = observed[:, one] & observed[:, two]
            bits &= observed
        return cls(bits, observed, starts, lengths, np.append(groups == 0, [True, False]), families)

    def counts(self, plane: Words) -> Integers:
        """(parts, spins): the set bits of `bits` or of `observed`."""
        return np.array([count_ones(plane[:, start:stop]) for start, stop in pairwise(self.starts)])

    def centred_spins(self) -> Floats:
        """(chunks, spins): the counts of 1s, less what the rate in their family would give."""
        ones = self.counts(self.bits)[:-2]
        seen = self.sizes[:-2, None] if self.observed is None else self.counts(self.observed)[:-2]
        family_ones, family_seen = (np.add.reduceat(counts, self.families[:-1]) for counts in (ones, seen))
        rates = family_ones / np.maximum(family_seen, 1)
        return np.asarray(ones - seen * np.repeat(rates, np.diff(self.families), axis=0))


def _deal(sizes: Integers, rng: np.random.Generator) -> tuple[list[list[Array]], list[list[Array]], list[Array]]:
    """The rows of the chunks of each large stratum, of each family of matches, and of each group's rest."""
    smaller = int(sizes.min(axis=1).sum())
    usual = max(1, smaller // max(_FEWEST, round(_CHUNKS * smaller / sizes.sum())))
    starts = (np.cumsum(sizes) - sizes.ravel()).reshape(-1, 2)
    large = []
    matches = []
    rests = []
    for firsts, lengths in zip(starts, sizes, strict=True):
        groups = [first + rng.permutation(length) for first, length in zip(firsts, lengths, strict=True)]
        fewer = lengths.min() // usual
        if fewer:
            size = lengths.min() // fewer
            counts = np.minimum(lengths // size, max(fewer, fewer * _MOST // (smaller // usual) - fewer))
            chunks = np.concatenate([rows[: count * size] for rows, count in zip(groups, counts, strict=True)])
            large.append(list(rng.permutation(chunks.reshape(-1, size))))
            used = counts * size
        else:
            used = np.full(2, lengths.min())
            matches.append([rows[: lengths.min()] for rows in groups])
        rests.append([rows[count:] for rows, count in zip(groups, used, strict=True)])
    matched = []
    if matches:
        both = np.hstack(matches)
        matched = [list(run) for run in np.array_split(both, -(-both.shape[1] // usual), axis=1)]
    return large, matched, [np.concatenate(rest) for rest in zip(*rests, strict=True)]
