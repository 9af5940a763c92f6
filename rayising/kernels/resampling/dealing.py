"""Dealing the rows of a strip at random into parts, and hiding cells at random."""

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.rng import below, generator, random_word, reseed
from rayising.kernels.tails.pooled import rows_in_word

GROUPS = 256
"""A random byte names one."""


@kernel
def dealt_rows(pieces: Integers, n_places: int, key: int, number: int) -> Integers:
    """The row for each place, or -1, as `take_samples` takes them.

    `pieces` is (3, any): the first row of the run that each piece is drawn from, its size, and its first place. The
    pieces of one run follow one another, and use it up.
    """
    index = np.full(n_places, -1)
    state = generator(key, number)
    firsts, sizes, places = pieces[0], pieces[1], pieces[2]
    deck = np.empty(sizes.sum(), np.int32)
    left = 0
    for piece in range(len(sizes)):
        if not left:
            for later in range(piece, len(sizes)):
                if firsts[later] != firsts[piece]:
                    break
                left += sizes[later]
            for row in range(left):
                deck[row] = row
        for place in range(places[piece], places[piece] + sizes[piece]):
            drawn = np.uint64(below(state, left))
            left -= 1
            index[np.uint64(place)] = firsts[piece] + deck[drawn]
            deck[drawn] = deck[np.uint64(left)]
    return index


@kernel
def grouped_rows(n_rows: int, key: int, number: int) -> tuple[Integers, Integers]:
    """Put each row in one of GROUPS at random. Gives the rows group by group, and the groups' sizes."""
    state = generator(key, number)
    groups = np.empty(-(-n_rows // 8), np.uint64)
    for word in range(len(groups)):
        groups[word] = random_word(state)
    labels = groups.view(np.uint8)[:n_rows]
    sizes = np.zeros(GROUPS, np.int64)
    for label in labels:
        sizes[label] += 1
    places = np.cumsum(sizes) - sizes
    order = np.empty(n_rows, np.int64)
    for row in range(n_rows):
        order[np.uint64(places[labels[row]])] = row
        places[labels[row]] += 1
    return order, sizes


@kernel
def random_cells(probabilities: Array, ends: Integers, key: int, first_spin: int, first_word: int) -> Words:
    """Independent bits, set with `probabilities` (spins, runs). Run r ends before row `ends[r]`.

    Each word has a generator of its own, so any block of a table gets the bits that the whole would have there. A bit
    compares its own uniform number with its probability one binary digit at a time.
    """
    cells = np.zeros((len(probabilities), (ends[-1] + 63) >> 6), np.uint64)
    state = generator(key, first_word)
    for u in range(len(cells)):
        start = 0
        for run, stop in enumerate(ends):
            for word in range(start >> 6, (stop + 63) >> 6):
                if 64 * word >= start:
                    reseed(state, key + first_spin + u, first_word + word)
                undecided = rows_in_word(word, start, stop)
                rest = np.float64(probabilities[u, run])
                while undecided and 0 < rest < 1:
                    differs = random_word(state)
                    rest *= 2
                    if rest >= 1:
                        rest -= 1
                        cells[u, word] |= undecided & differs
                    undecided &= ~differs
                if rest >= 1:
                    cells[u, word] |= undecided
            start = stop
    return cells
