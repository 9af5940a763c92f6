"""Exact draws from elimination tables: each spin given its separator, for 512 rows in the bits of one vector."""

import numpy as np

from rayising.arrays import Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.rng import STREAMS, Generator, bernoulli, reseed
from rayising.kernels.base.simd import BIT, I8, I32, I64, Code, Memory, Value, vector, vectorised

DIGITS = 48
"""Binary digits of a probability: fewer than a float's, whose last bits vary by CPU and so are rounded away."""
MAX_SLICED = 3
_ROWS = vector(I64, STREAMS)


def _sliced(code: Code, parents: list[Value], probabilities: list[Value], rng: Generator) -> Value:
    """A spin for each row, +1 with the probability that its parents' values select."""

    def digit_of(digit: Value) -> Value:
        shift = digit.like(DIGITS - 1) - digit
        options = [(shift.like(0) - ((probability >> shift) & 1)).spread(STREAMS) for probability in probabilities]
        for parent in parents:
            options = [low ^ (parent & (low ^ high)) for low, high in zip(options[::2], options[1::2], strict=True)]
        return options[0]

    return bernoulli(code, rng, digit_of, DIGITS, _ROWS)


@vectorised
def _draw(
    code: Code,
    starts: Memory,
    members: Memory,
    offsets: Memory,
    probabilities: Memory,
    spins: Memory,
    state: Memory,
    scratch: Memory,
    n_spins: Value,
) -> None:
    rng = Generator(state)
    states = scratch.row(0)
    looked_up = scratch.row(1)
    with code.loop(0, n_spins) as visit:
        u = n_spins - 1 - visit
        start = starts.load(I64, u)
        table = offsets.load(I64, u)
        width = starts.load(I64, u + 1) - start
        fair = (width | (probabilities.load(I64, table) ^ 2 ** (DIGITS - 1))) < 1
        with code.when(fair):
            spins.row(u).store(rng.next())
        for narrow in range(MAX_SLICED + 1):
            with code.when(((width ^ narrow) < 1) & ~fair):
                parents = [spins.row(members.load(I64, start + j)).load(_ROWS) for j in range(narrow)]
                own = [probabilities.load(I64, table + entry) for entry in range(2**narrow)]
                spins.row(u).store(_sliced(code, parents, own, rng))
        with code.when(width.like(MAX_SLICED) < width):
            with code.loop(0, STREAMS) as word:
                index = code.zero(vector(I32, 64))
                with code.loop(0, width) as j:
                    member = spins.row(members.load(I64, start + j)).load(I64, word).view(vector(BIT, 64))
                    index.value = member.select(index.value | (j.like(1) << j).convert("trunc", I32), index.value)
                states.store(index.value, word * 64)
            with code.loop(0, 64 * STREAMS) as row:
                looked_up.store(probabilities.load(I64, table + states.load(I32, row).convert("zext", I64)), row)
            with code.loop(0, 64) as byte:
                up = (rng.next() >> (64 - DIGITS)) < looked_up.load(_ROWS, byte * STREAMS)
                spins.row(u).store(up.view(I8), byte)


@kernel
def draw_ancestral(
    starts: Integers,
    members: Integers,
    offsets: Integers,
    probabilities: Integers,
    order: Integers,
    key: int,
    first: int,
    out: Words,
) -> None:
    """Fill `out` (n, words), whose first word has index `first`. Spin u of the tables is its row `order[u]`.

    The last spins of `order` may have no table. They are given, and `out` holds them already.
    """
    spins = np.empty((len(order), STREAMS), np.uint64)
    state = np.empty(4 * STREAMS, np.uint64)
    scratch = np.empty((2, 64 * STREAMS), np.int64)
    stop = first + out.shape[1]
    for start in range(first - first % STREAMS, stop, STREAMS):
        reseed(state, key, start)
        for u in range(len(starts) - 1, len(order)):
            for word in range(max(start, first), min(start + STREAMS, stop)):
                spins[u, word - start] = out[order[u], word - first]
        _draw(starts, members, offsets, probabilities, spins, state, scratch, len(starts) - 1)
        for u in range(len(starts) - 1):
            for word in range(max(start, first), min(start + STREAMS, stop)):
                out[order[u], word - first] = spins[u, word - start]
