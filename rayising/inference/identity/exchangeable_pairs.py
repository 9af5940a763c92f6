"""Identity by row swaps, which cost a few popcounts for each spin and edge.

Each row has a partner: a reversible step from it, or a fresh draw. Under the null the two are exchangeable, so
swapping them in a random set of rows gives exact resamples of any statistic of their differences.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rayising.arrays import Array, Floats, Words
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, numpy_generator
from rayising.data.samples import Samples
from rayising.kernels.bits.packing import pack, unpack
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.pairs.counts import count_ones
from rayising.scan.tiles import overlaps
from rayising.stats.monte_carlo import Resampled, resample

_NAMES = {"local": ("fields", "edge scores", "local energy"), "global": ("means", "edge moments", "energy")}
_CHUNK_WORDS = 256
_CHUNK_FEATURES = 2048
_GRAM_ROWS = 2048


@dataclass(frozen=True)
class _Swaps:
    """A feature is a spin, or the disagreement of an edge's ends. `weights` are their parts in the exponent."""

    bits: Words
    moved: Words
    ends: tuple[Array, Array]
    weights: Floats
    n_statistics: int
    key: int

    def __call__(self, resamples: range) -> Floats:
        """Resample -1 swaps nothing."""
        n_spins = len(self.bits)
        out = np.zeros((len(resamples), 3))
        for start in range(0, len(self.weights), _CHUNK_FEATURES):
            features = np.arange(start, min(start + _CHUNK_FEATURES, len(self.weights)))
            deviations, sizes = self._differences(features, resamples)
            squares = deviations**2 / (sizes[:, None] + 1)
            out[:, 0] += squares[features < n_spins].sum(axis=0)
            out[:, 1] += squares[features >= n_spins].sum(axis=0)
            out[:, 2] += np.einsum("f,fc->c", self.weights[features], deviations)
        return abs(out[:, : self.n_statistics])

    def _differences(self, features: Array, resamples: range) -> tuple[Floats, Array]:
        """Each feature's count in the data less that in the partners, for each resample; and the rows that differ."""
        n_spins = len(self.bits)
        nodes = features[features < n_spins]
        edges = features[features >= n_spins] - n_spins
        deviations = np.zeros((len(features), len(resamples)))
        sizes = np.zeros(len(features), np.int64)
        for first in range(0, self.bits.shape[1], _CHUNK_WORDS):
            own, differing = (
                np.vstack([plane[nodes], plane[self.ends[0][edges]] ^ plane[self.ends[1][edges]]])
                for plane in (self.bits[:, first : first + _CHUNK_WORDS], self.moved[:, first : first + _CHUNK_WORDS])
            )
            own &= differing
            counts = count_ones(differing)
            sizes += counts
            deviations += (2 * count_ones(own) - counts)[:, None]
            if resamples.start >= 0:
                rng = numpy_generator(self.key, "rows", resamples.start, first)
                swapped = rng.integers(2**64, size=(len(resamples), own.shape[1]), dtype=np.uint64)
                deviations -= 4 * overlaps(own, swapped) - 2 * overlaps(differing, swapped)
        return deviations, sizes


def swap_test(
    kind: str, data: Samples, partners: Samples, model: IsingModel, seed: int, draws: int, with_energy: bool
) -> Resampled:
    """Compare the data's fields, edges and energy with those of their "local" or "global" partners."""
    names = _NAMES[kind][: 2 + with_energy]
    (u, v, couplings) = model.edges
    weights = 2 * np.concatenate([model.fields, -couplings]) / data.n_samples
    swaps = _Swaps(data.bits, data.bits ^ partners.bits, (u, v), weights, len(names), derive(seed, f"{kind} swaps"))
    # Copies are counted side by side in vector lanes, so a full batch costs little more than one.
    return resample(names, swaps(range(-1, 0))[0], swaps, draws=draws, nanoseconds=0)


def all_pairs_test(data: Samples, partners: Samples, seed: int, draws: int) -> Resampled:
    """The sum over all pairs of spins of their moment's squared change, which sees weak dependence off the edges.

    It equals a quadratic form in the rows' swap signs, over squared products of rows. That costs the square of
    the rows, so it takes a random _GRAM_ROWS of them at most.
    """
    size = min(data.n_samples, _GRAM_ROWS, 32 * data.n_spins)
    rows = np.sort(numpy_generator(seed, "all pairs").choice(data.n_samples, size, replace=False))
    x, y = (_by_row(samples.bits, rows) for samples in (data, partners))

    form = np.zeros((size, size))
    for start in range(0, size, 64):
        for left, right, sign in ((x, x, 1), (y, y, 1), (x, y, -2)):
            some = left[start : start + 64]
            products = (
                4.0 * overlaps(some, right) + (data.n_spins - 2 * count_ones(some)[:, None]) - 2 * count_ones(right)
            )
            form[start : start + 64] += sign * products**2
    np.fill_diagonal(form, 0.0)
    resamples = partial(_signed_forms, form, derive(seed, "all pairs swaps"))
    return resample(["all pairs"], np.array([form.sum() / size**2]), resamples, draws=draws, nanoseconds=0)


def _by_row(bits: Words, rows: Array) -> Words:
    """These samples, with one array row for each and the spins as its bits."""
    panels = (
        take_samples(bits[start : start + _CHUNK_FEATURES], rows) for start in range(0, len(bits), _CHUNK_FEATURES)
    )
    return np.hstack([pack(unpack(panel, len(rows)).T.view(bool)) for panel in panels])


def _signed_forms(form: Floats, key: int, resamples: range) -> Floats:
    signs = numpy_generator(key, "signs", resamples.start).choice([-1.0, 1.0], (len(resamples), len(form)))
    return np.asarray(((signs @ form) * signs).sum(axis=1, keepdims=True) / len(form) ** 2)
