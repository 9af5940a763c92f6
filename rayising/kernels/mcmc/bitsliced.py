"""Heat-bath sweeps where all couplings are equal in size: 512 independent chains in the bits of one vector.

A spin's probability of +1 depends only on how many neighbours favour +1, which is counted in unary across the bits.
"""

from itertools import pairwise

import numpy as np

from rayising.arrays import Array, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.rng import STREAMS, Generator, bernoulli
from rayising.kernels.base.simd import I32, I64, Code, Memory, Value, aligned, vector, vectorised
from rayising.kernels.mcmc.glauber import start_chains

MAX_DEGREE = 16
DIGITS = 32
_DEGREES = (0, 2, 4, 6, 8, 12, MAX_DEGREE)
_CHAINS = vector(I32, 2 * STREAMS)


def padded_degrees(degrees: Array) -> Array:
    """The degree that the kernel reads for each spin: it has unrolled code for only a few."""
    steps = np.array(_DEGREES[1:])
    return steps[np.searchsorted(steps, degrees)]


def _update(
    code: Code, degree: int, links: Memory, start: Value, digits: Memory, spins: Memory, rng: Generator
) -> Value:
    at_least: list[Value] = []
    for slot in range(degree):
        link = links.load(I32, start + slot)
        favours = spins.load(_CHAINS, (link >> 1).convert("zext", I64) * 16) ^ (link.like(0) - (link & 1))
        raised = [favours, *(level & favours for level in at_least)]
        at_least = [old | new for old, new in zip(at_least, raised, strict=False)] + raised[-1:]

    def digit_of(digit: Value) -> Value:
        probability = digits.row(digit).load(I32).spread(16)
        for count, level in enumerate(at_least, 1):
            probability ^= level & digits.row(digit).load(I32, count)
        return probability

    return bernoulli(code, rng, digit_of, DIGITS, _CHAINS)


@vectorised
def _sweep(
    code: Code, starts: Memory, links: Memory, kinds: Memory, digits: Memory, spins: Memory, state: Memory, n: Value
) -> None:
    rng = Generator(state)
    with code.loop(0, n) as u:
        start = starts.load(I64, u)
        size = starts.load(I64, u + 1) - start
        own = digits.row(kinds.load(I32, u).convert("zext", I64))
        for fewer, degree in pairwise(_DEGREES):
            with code.when((size.like(fewer) < size) & (size < degree + 1)):
                spins.store(_update(code, degree, links, start, own, spins, rng), u * 16)
    rng.save()


@kernel
def draw_bitsliced(
    starts: Array, links: Array, kinds: Array, digits: Array, sweeps: int, key: int, first: int, out: Words
) -> None:
    """Fill `out` (n, a multiple of STREAMS words) with the ends of chains; `first` is its first word's index.

    `links` holds 2 * neighbour + (coupling < 0), padded to `padded_degrees` with 2 * n, a spin that is always -1.
    `digits[kinds[u], d, m]` is -1 where binary digit d of u's probability of +1 changes as the number of neighbours
    that favour +1 goes from m - 1 to m, and 0 elsewhere.
    """
    n_spins = len(kinds)
    spins = aligned((n_spins + 1) * STREAMS)
    spins[:] = 0
    for word in range(0, out.shape[1], STREAMS):
        state = start_chains(spins[: n_spins * STREAMS], key, first + word)
        for _ in range(sweeps):
            _sweep(starts, links, kinds, digits, spins, state, n_spins)
        for u in range(n_spins):
            for i in range(STREAMS):
                out[u, word + i] = spins[u * STREAMS + i]
