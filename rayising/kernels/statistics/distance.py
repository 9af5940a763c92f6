"""Sums for each spin's logistic regression on its partners, fold by fold.

`bits` (n + 1, words) holds the rows sorted by fold, and fold j has the words from `folds[j]` to `folds[j + 1]`. Its
last row marks the samples that are there, and serves every spin as the partner for its field. Spin u's terms run from
`starts[u]` to `starts[u + 1]`, the field first. `weights` are float32 log2 odds, for partners that are 0 or 1.
"""

import numpy as np

from rayising.arrays import Array, Floats, Integers, Words
from rayising.kernels.base.jit import helper, kernel
from rayising.kernels.base.simd import popcount
from rayising.kernels.mcmc.glauber import MASKS
from rayising.kernels.mcmc.residuals import add_masked, spin_residuals

_CHUNK = 32
"""Words of one spin whose residuals are held at a time."""
_AS_GIVEN = np.array([0.0, 1.0], np.float32)


@helper
def _fill_residuals(partners: Array, weights: Array, part: Words, u: int, sums: Floats, out: Array) -> None:
    valid = part[len(part) - 1]
    spin_residuals(partners, weights, len(partners), _AS_GIVEN, part, part[u], valid, part.shape[1], MASKS, out, sums)


@kernel
def fold_scores(starts: Integers, partners: Array, weights: Array, bits: Words, folds: Integers) -> Floats:
    """(folds, terms): the sums of u's residual times its +-1 partner."""
    scores = np.zeros((len(folds) - 1, len(partners)))
    residuals = np.empty(64 * _CHUNK, np.float32)
    sums = np.empty(4)
    for fold in range(len(scores)):
        out = scores[fold]
        for first in range(folds[fold], folds[fold + 1], _CHUNK):
            part = bits[:, first : min(first + _CHUNK, folds[fold + 1])]
            for u in range(len(starts) - 1):
                field = starts[u]
                _fill_residuals(partners[field : starts[u + 1]], weights[field:], part, u, sums, residuals)
                out[field] += sums[0]
                for term in range(field + 1, starts[u + 1]):
                    add_masked(residuals, part[partners[term]], part.shape[1], MASKS, out, term)
                    out[term] -= sums[0]
    return scores


@kernel
def newton_sums(
    starts: Integers, partners: Array, weights: Array, bits: Words, blocks: Integers
) -> tuple[Floats, Floats]:
    """The scores over all rows, and each spin's information matrix, which starts at `blocks[u]` in one flat array."""
    scores = np.zeros(len(partners))
    information = np.zeros(blocks[-1])
    values = np.empty(64 * _CHUNK, np.float32)
    both = np.empty(_CHUNK, np.uint64)
    sums = np.empty(4)
    for first in range(0, bits.shape[1], _CHUNK):
        part = bits[:, first : first + _CHUNK]
        words = part.shape[1]
        for u in range(len(starts) - 1):
            own = partners[starts[u] : starts[u + 1]]
            _fill_residuals(own, weights[starts[u] :], part, u, sums, values)
            for i in range(len(own)):
                add_masked(values, part[own[i]], words, MASKS, scores, starts[u] + i)
                scores[starts[u] + i] -= sums[0]
            for row in range(64 * words):
                size = abs(values[row])
                values[row] = size * (np.float32(2) - size)  # 1 - tanh^2
            for i in range(len(own)):
                left = part[own[i]]
                for j in range(i + 1):
                    right = part[own[j]]
                    for word in range(words):
                        both[word] = left[word] & right[word]
                    add_masked(values, both, words, MASKS, information, blocks[u] + i * len(own) + j)
    for u in range(len(starts) - 1):
        _to_spins(information[blocks[u] :], starts[u + 1] - starts[u])
    return scores, information


@helper
def _to_spins(matrix: Floats, size: int) -> None:
    """From twice the sums over 0/1 partners, in the lower triangle, to the whole matrix for +-1 partners."""
    for i in range(size):
        for j in range(i):
            value = 2 * matrix[i * size + j] - matrix[i * size + i] - matrix[j * size + j] + matrix[0] / 2
            matrix[i * size + j] = value
            matrix[j * size + i] = value
    total = matrix[0] / 2
    for i in range(size):
        matrix[i * size + i] = total


@kernel
def residual_rows(starts: Integers, partners: Array, weights: Array, bits: Words, spins: Integers) -> Array:
    """(spins, 64 * words) float32: the residuals of these spins. Absent samples have 0."""
    out = np.empty((len(spins), 64 * bits.shape[1]), np.float32)
    sums = np.empty(4)
    part = bits[:, 0 : bits.shape[1]]
    for place, u in enumerate(spins):
        _fill_residuals(partners[starts[u] : starts[u + 1]], weights[starts[u] :], part, u, sums, out[place])
    return out


@kernel
def fold_disagreements(owners: Integers, partners: Array, bits: Words, folds: Integers) -> Integers:
    """(folds, terms): the number of samples in which a term's two spins differ."""
    out = np.zeros((len(folds) - 1, len(partners)), np.int64)
    for term in range(len(partners)):
        left = bits[owners[term]]
        right = bits[partners[term]]
        for fold in range(len(out)):
            count = 0
            for word in range(np.uint64(folds[fold]), np.uint64(folds[fold + 1])):
                count += popcount(left[word] ^ right[word])
            out[fold, term] = count
    return out


@kernel
def tile_disagreements(left: Words, right: Words, folds: Integers) -> Array:
    """(folds, left spins, right spins) float32: the number of samples in which the two differ."""
    out = np.zeros((len(folds) - 1, len(left), len(right)), np.float32)
    across = np.ascontiguousarray(right.T)
    counts = np.empty(len(right), np.int64)
    for fold in range(len(out)):
        for u in range(len(left)):
            counts[:] = 0
            for word in range(folds[fold], folds[fold + 1]):
                own = left[u, word]
                others = across[word]
                for v in range(len(others)):
                    counts[v] += popcount(own ^ others[v])
            for v in range(len(counts)):
                out[fold, u, v] = counts[v]
    return out


@kernel
def odd_counts(bits: Words, triples: Integers) -> Integers:
    """For each of the `triples` (any, 3) of rows of `bits`, the number of samples in which an odd number are set."""
    out = np.empty(len(triples), np.int64)
    for i in range(len(triples)):
        first = bits[triples[i, 0]]
        second = bits[triples[i, 1]]
        third = bits[triples[i, 2]]
        count = 0
        for word in range(len(first)):
            count += popcount(first[word] ^ second[word] ^ third[word])
        out[i] = count
    return out
