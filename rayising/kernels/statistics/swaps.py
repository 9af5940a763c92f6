"""How rows differ from their partners, group by group."""

import numpy as np

from rayising.arrays import Array, Integers, Words
from rayising.kernels.base.jit import kernel
from rayising.kernels.base.simd import popcount


@kernel
def add_differences(
    ours: Words, theirs: Words, u: Integers, v: Integers, ends: Integers, out: Array, differing: Integers
) -> None:
    """Add to `out` (features, groups) each feature's count in `ours` less that in `theirs`.

    Feature f is spin u[f] or, unless v[f] is -1, the disagreement of two spins. Group g ends before row `ends[g]`.
    `differing` gets the number of rows in which the feature differs.
    """
    n_words = ours.shape[1]
    own = np.zeros(n_words + 1, np.uint64)
    other = np.zeros(n_words + 1, np.uint64)
    before = np.zeros(n_words + 1, np.int64)
    for f in range(len(u)):
        first = u[f]
        second = max(v[f], 0)
        paired = np.uint64(0) if v[f] < 0 else ~np.uint64(0)
        for word in range(n_words):
            own[word] = ours[first, word] ^ (ours[second, word] & paired)
        for word in range(n_words):
            other[word] = theirs[first, word] ^ (theirs[second, word] & paired)
        total = 0
        n_differing = 0
        for word in range(n_words):
            total += popcount(own[word]) - popcount(other[word])
            n_differing += popcount(own[word] ^ other[word])
            before[word + 1] = total
        differing[f] += n_differing
        previous = 0
        for group in range(len(ends)):
            last = np.uint64(ends[group] >> 6)
            mask = (np.uint64(1) << np.uint64(ends[group] & 63)) - np.uint64(1)
            so_far = before[last] + popcount(own[last] & mask) - popcount(other[last] & mask)
            out[f, group] += so_far - previous
            previous = so_far
