"""Identity by row swaps, which cost a few popcounts for each spin and edge.

Each row has a partner: a reversible step from it, or a fresh draw. Under the null the two are exchangeable, so
swapping them in a random set of rows gives exact resamples of any statistic of their differences. The rows
are put at random into a few hundred groups, which are swapped whole, so one pass over them serves all resamples.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rayising.arrays import Floats, Integers, Words
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, numpy_generator
from rayising.data.folding import fold_chunks, fold_outer
from rayising.data.ranges import is_small, row_ranges
from rayising.data.rereadable import stored
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.views import pick_rows, take_spins
from rayising.engine.run import Summary, once
from rayising.inference.identity.residuals import Conditionals
from rayising.kernels.bits.packing import pack, unpack
from rayising.kernels.bits.reorder import take_samples
from rayising.kernels.pairs.counts import count_ones
from rayising.kernels.resampling.dealing import GROUPS, grouped_rows
from rayising.kernels.statistics.swaps import add_differences
from rayising.scan.labelled import spins_of
from rayising.scan.tiles import overlaps
from rayising.stats.monte_carlo import Resampled, resample

_NAMES = {"local": ("fields", "edge scores", "local energy"), "global": ("means", "edge moments", "energy")}
_PANEL_FEATURES = 2**14
_PANEL_SPINS = 2048
_SHUFFLED_ROWS = 2**15
"""So many rows at a time are put in the order of their groups, within the cache."""
_UNIT_CELLS = 2**28
_MOST_UNITS = 1024
_GRAM_ROWS = 2048


@dataclass(frozen=True)
class _Differences:
    """Feature f is spin u[f] or, unless v[f] is -1, the disagreement of an edge's ends."""

    data: Source
    partners: list[Source]
    u: Integers
    v: Integers
    weights: Floats
    """The features' parts in the exponent."""
    key: int

    def forms(self) -> Summary:
        """For each partner, the "spins" and the "edges" (any, groups), and the "energy" (groups).

        With a sign for each group, the statistics are the squared lengths of the first two's products, and the last's.
        """
        n_panels = -(-len(self.u) // _PANEL_FEATURES)
        return fold_outer(self._panel_forms, _merge, n_panels, self._n_units, "swaps")

    @property
    def _n_units(self) -> int:
        return min(self.data.n_samples * min(len(self.u), _PANEL_FEATURES) // _UNIT_CELLS, _MOST_UNITS)

    def _panel_forms(self, index: int) -> Summary:
        panel = slice(index * _PANEL_FEATURES, (index + 1) * _PANEL_FEATURES)
        u = self.u[panel]
        v = self.v[panel]
        spins, (left, right) = spins_of(u, np.where(v < 0, u, v))
        sources = [self.data, *self.partners]
        if len(spins) < self.data.n_spins:
            sources = [take_spins(source, spins) for source in sources]
        count = partial(_count, sources, left, np.where(v < 0, -1, right), self.key)
        starts = row_ranges(self.data.n_samples, min(self.data.n_spins, _PANEL_FEATURES))
        counts = fold_chunks(count, starts, self._n_units, "swaps")
        scaled = counts["by group"] / np.sqrt(counts["differing"] + 1)[:, :, None]
        of_spins, of_edges = map(_condensed, np.split(scaled, [np.count_nonzero(v < 0)], axis=1))
        energy = np.einsum("f,pfg->pg", self.weights[panel], counts["by group"])
        return {"spins": of_spins, "edges": of_edges, "energy": energy}


def _condensed(features: Floats) -> Floats:
    """(partners, features, groups), with no more features than groups, and the same sum of squares under any signs."""
    _, n_features, n_groups = features.shape
    if n_features <= n_groups:
        return features
    # The ridge adds the same to every resample.
    ridged = [gram + 1e-12 * (1 + gram.trace()) * np.eye(n_groups) for gram in (own.T @ own for own in features)]
    return np.asarray(np.linalg.cholesky(ridged, upper=True))


def _merge(left: Summary, right: Summary) -> Summary:
    merged = {name: _condensed(np.hstack([left[name], right[name]])) for name in ("spins", "edges")}
    return merged | {"energy": left["energy"] + right["energy"]}


def _count(sources: list[Source], u: Integers, v: Integers, key: int, strips: list[range]) -> Summary:
    """For each partner, each feature's count in the data less its own, by group; and the rows in which they differ."""
    n_spins = sources[0].n_spins
    n_samples = sources[0].n_samples
    by_group = np.zeros((len(sources) - 1, len(u), min(n_samples, GROUPS)), np.int32 if n_samples < 2**31 else np.int64)
    differing = np.zeros(by_group.shape[:2], np.int64)
    for rows in strips:
        planes = np.vstack([source.block(range(n_spins), rows).bits for source in sources])
        for start in range(0, len(rows), _SHUFFLED_ROWS):
            piece = planes[:, start // 64 : (start + _SHUFFLED_ROWS) // 64]
            if n_samples > GROUPS:
                order, sizes = grouped_rows(min(_SHUFFLED_ROWS, len(rows) - start), key, rows.start + start)
                piece = take_samples(piece, order)
            else:
                sizes = np.ones(n_samples, np.int64)
            ours, *partners = np.split(piece, len(sources))
            for theirs, own_counts, own_differing in zip(partners, by_group, differing, strict=True):
                add_differences(ours, theirs, u, v, np.cumsum(sizes), own_counts, own_differing)
    return {"by group": by_group, "differing": differing}


def _swapped(spins: Floats, edges: Floats, energy: Floats, n_statistics: int, key: int, resamples: range) -> Floats:
    """Resample -1 swaps nothing."""
    signs = _signs(key, resamples, len(energy)) if resamples.start >= 0 else np.ones((1, len(energy)))
    squares = [np.square(signs @ features.T).sum(axis=1) for features in (spins, edges)]
    return np.column_stack([*squares, abs(signs @ energy)])[:, :n_statistics]


def _signs(key: int, resamples: range, size: int) -> Floats:
    coins = numpy_generator(key, "signs", resamples.start).integers(2, size=(len(resamples), size), dtype=bool)
    return np.asarray(2.0 * coins - 1)


def swap_tests(
    data: Source, partners: dict[str, Source], model: IsingModel, seed: int, draws: int, with_energy: bool
) -> list[Resampled]:
    """Compare the data's fields, edges and energy with those of their "local" or "global" partners."""
    u, v, couplings = model.edges
    u = np.append(np.arange(model.n_spins), u)
    v = np.append(np.full(model.n_spins, -1), v)
    weights = 2 * np.concatenate([model.fields, -couplings]) / data.n_samples
    sources = [data, *partners.values()]
    if len(u) > _PANEL_FEATURES or is_small(data):
        sources = [stored(source) for source in sources]
    forms = _Differences(sources[0], sources[1:], u, v, weights, derive(seed, "groups")).forms()
    tests = []
    for kind, spins, edges, energy in zip(partners, forms["spins"], forms["edges"], forms["energy"], strict=True):
        names = _NAMES[kind][: 2 + with_energy]
        swaps = partial(_swapped, spins, edges, energy, len(names), derive(seed, f"{kind} swaps"))
        tests.append(resample(names, swaps(range(-1, 0))[0], swaps, draws=draws, nanoseconds=0))
    return tests


def all_pairs_test(data: Source, conditionals: Conditionals, seed: int, draws: int) -> Resampled:
    """The sum over all pairs of spins of their moment's squared change, which sees weak dependence off the edges.

    It equals a quadratic form in the rows' swap signs, over squared products of rows. That costs the square of
    the rows, so it takes a random _GRAM_ROWS of them at most.
    """
    size = min(data.n_samples, _GRAM_ROWS, 32 * data.n_spins)
    rows = np.sort(numpy_generator(seed, "all pairs").choice(data.n_samples, size, replace=False))
    chosen = pick_rows(data, rows)
    form = once(
        partial(_all_pairs_form, chosen, conditionals, derive(seed, "all pairs partners")), away=not is_small(data)
    )
    resamples = partial(_signed_forms, form, derive(seed, "all pairs swaps"))
    return resample(["all pairs"], np.array([form.sum() / size**2]), resamples, draws=draws, nanoseconds=0)


def _all_pairs_form(data: Samples, conditionals: Conditionals, key: int) -> Floats:
    size = data.n_samples
    x, y = (_by_row(bits, size) for bits in (data.bits, conditionals.advance(data.bits, (1, 1), key)))
    form = np.zeros((size, size))
    for start in range(0, size, 64):
        for left, right, sign in ((x, x, 1), (y, y, 1), (x, y, -2)):
            some = left[start : start + 64]
            products = (
                4.0 * overlaps(some, right) + (data.n_spins - 2 * count_ones(some)[:, None]) - 2 * count_ones(right)
            )
            form[start : start + 64] += sign * products**2
    np.fill_diagonal(form, 0.0)
    return form


def _by_row(bits: Words, n_samples: int) -> Words:
    """The samples, with one array row for each and the spins as its bits."""
    panels = (bits[start : start + _PANEL_SPINS] for start in range(0, len(bits), _PANEL_SPINS))
    return np.hstack([pack(unpack(panel, n_samples).T.view(bool)) for panel in panels])


def _signed_forms(form: Floats, key: int, resamples: range) -> Floats:
    signs = _signs(key, resamples, len(form))
    return np.asarray(((signs @ form) * signs).sum(axis=1, keepdims=True) / len(form) ** 2)
