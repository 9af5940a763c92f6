"""Coupling from the past (Propp and Wilson) for 64 chains, one in each bit of a spin's two words.

`bounds[u]` holds the lowest and the highest value that u can have, whatever the start. In a ferromagnet these are
the chains from all -1 and all +1; across a negative coupling they change places. Both compare their log odds with
the same random number, and float addition is monotone, so rounding never breaks the order.
"""

import numpy as np

from rayising.arrays import Array, Words
from rayising.kernels.base.jit import kernel, typed
from rayising.kernels.base.rng import STREAMS, Generator, generator, random_word, reseed
from rayising.kernels.base.simd import BIT, F32, I16, I32, I64, Code, Memory, Value, Variable, vector, vectorised
from rayising.kernels.mcmc.glauber import fetch_ahead
from rayising.kernels.mcmc.variates import LANES, logistic

_PARTS = 64 // LANES


@vectorised
def _sweep(
    code: Code,
    starts: Memory,
    neighbours: Memory,
    weights: Memory,
    fields: Memory,
    bounds: Memory,
    state: Memory,
    n: Value,
) -> None:
    source = Generator(state)
    with code.loop(0, n) as u:
        fetch_ahead(code, starts, neighbours, bounds, n, u, 2)
        totals = [Variable(fields.load(F32, u).spread(LANES)) for _ in range(2 * _PARTS)]
        with code.loop(starts.load(I64, u), starts.load(I64, u + 1)) as edge:
            v = neighbours.load(I32, edge).convert("zext", I64)
            weight = weights.load(F32, edge)
            swapped = (weight.view(I32) >> 31).convert("zext", I64) * _PARTS
            for part, total in enumerate(totals):
                up = bounds.load(I16, v * (2 * _PARTS) + (swapped ^ part)).view(vector(BIT, LANES))
                total.value = up.select(total.value + weight, total.value)
        for part in range(_PARTS):
            threshold = logistic(source)
            for place in (part, _PARTS + part):
                bounds.store((threshold < totals[place].value).view(I16), u * (2 * _PARTS) + place)
    source.save()


@kernel
def narrow(
    starts: Array, neighbours: Array, weights: Array, fields: Array, bounds: Words, sweeps: int, key: int, index: int
) -> None:
    """Advance `bounds` (n, 2) over the graph of `kernels.mcmc.glauber`, with the random numbers of (key, index)."""
    state = np.empty(4 * STREAMS, np.uint64)
    reseed(state, key, index)
    for _ in range(sweeps):
        _sweep(starts, neighbours, weights, fields, bounds, state, len(fields))


@kernel
def draw_from_the_past(
    starts: Array, neighbours: Array, weights: Array, fields: Array, sweeps: int, key: int, first: int, out: Words
) -> None:
    """Fill `out` (n, words) with exact draws. The past comes in spans of `sweeps`, each with fixed random numbers."""
    bounds = np.empty((len(fields), 2), np.uint64)
    for word in range(out.shape[1]):
        own_key = typed(random_word(generator(key, first + word)))
        spans = 1
        unsettled = True
        while unsettled:
            for u in range(len(fields)):
                bounds[u, 0], bounds[u, 1] = np.uint64(0), ~np.uint64(0)
            for span in range(spans - 1, -1, -1):
                narrow(starts, neighbours, weights, fields, bounds, sweeps, own_key, span)
            spans = 2 * spans
            unsettled = False
            for u in range(len(fields)):
                out[u, word] = bounds[u, 0]
                unsettled |= bounds[u, 0] != bounds[u, 1]
