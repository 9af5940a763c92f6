"""Each spin's neighbours, by forward selection among the candidates that scans of all pairs propose."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rayising.arrays import Floats, Integers
from rayising.engine.run import each
from rayising.inference.network.groups import Group, Neighbours, items_of
from rayising.inference.network.residuals import ResidualScan, product_tests, selected_pairs
from rayising.kernels.pairs.edge_scores import INFORMATION
from rayising.kernels.regression.neighbourhoods import select
from rayising.scan.edges import Partners

MAX_UNSCREENED_SPINS = 300
"""Up to here every spin is a candidate for every other, and every pair is tested."""
MAX_NEIGHBOURS = 128
"""The most that selection adds to a spin's regression."""
_CHANCE_NEIGHBOURS = 0.5
_CHANCE_CANDIDATES = 1.5
"""How many spins are expected to join a neighbourhood by chance alone, and how many to be proposed for it."""
_PARTNERS = 16
_MAX_SCANS = 4
_SETTLED = 0.005
"""The residuals are scanned again while the last scan found a clear edge for more than this share of the spins."""


class Search(NamedTuple):
    neighbours: Neighbours
    proposed: Integers
    """(2, pairs): further pairs that deserve a test."""
    left_over: Floats | None = None
    """For a tall group of independent rows, the |z| of some pairs that are not neighbours."""


def find_neighbours(group: Group, known: Neighbours, spins: Integers) -> Search:
    """The `known` neighbours and those selected for `spins`."""
    n_spins = group.data.n_spins
    if group.is_tall:
        start = find_neighbours(group.sample, known, spins).neighbours
        return _completed(group, known, start, spins, np.arange(n_spins))
    if n_spins <= MAX_UNSCREENED_SPINS:
        return Search(neighbours_among(group, known, spins, np.arange(n_spins)), np.array(np.triu_indices(n_spins, 1)))
    bar = _z_for(_CHANCE_NEIGHBOURS / n_spins)
    floor = _z_for(_CHANCE_CANDIDATES / n_spins)
    neighbours = known
    if not any(known):
        neighbours = _grown(group, known, _by_spin(*_correlated(group, floor)), bar)
    for _ in range(_MAX_SCANS):
        u, v, scores, _ = ResidualScan(group, neighbours, floor, _PARTNERS, np.arange(n_spins)).run()
        neighbours = _grown(group, neighbours, _by_spin(u, v), bar)
        clear = scores >= _clear_z(n_spins)
        found = sum(a in neighbours[b] and b in neighbours[a] for a, b in zip(u[clear], v[clear], strict=True))
        if found <= _SETTLED * n_spins:
            break
    return Search(neighbours, np.stack([u, v]))


def neighbours_among(group: Group, known: Neighbours, spins: Integers, candidates: Integers) -> Neighbours:
    """The `known` neighbours and, for `spins`, those that are selected among the same few candidates."""
    if group.is_tall:
        start = neighbours_among(group.sample, known, spins, candidates)
        return _completed(group, known, start, spins, np.union1d(spins, candidates)).neighbours
    bar = _z_for(_CHANCE_NEIGHBOURS / group.data.n_spins)
    return _grown(group, known, dict.fromkeys(spins.tolist(), candidates.tolist()), bar)


def clear_neighbours(group: Group, known: Neighbours, neighbours: Neighbours, spins: Integers) -> Neighbours:
    """The `known` neighbours and, for `spins`, those of their `neighbours` that chance would not have selected."""
    if group.is_tall:  # What chance selects among so many rows explains too little to matter.
        return neighbours
    return _grown(group, known, {spin: neighbours[spin] for spin in spins.tolist()}, _clear_z(len(known)))


def _completed(group: Group, known: Neighbours, start: Neighbours, spins: Integers, among: Integers) -> Search:
    """For a tall group: what its sample clearly showed of the neighbours at the `start`, and those that all rows add.

    Scans of the residuals of the spins `among` propose them.
    """
    n_spins = len(known)
    if not len(spins):
        return Search(known, np.empty((2, 0), np.int64))
    neighbours = _joined(known, known, selected_pairs(clear_neighbours(group.sample, known, start, spins)))
    bar = _z_for(_CHANCE_NEIGHBOURS / n_spins)
    floor = _z_for(min(_CHANCE_CANDIDATES / n_spins, 1.0))
    for _ in range(_MAX_SCANS):
        u, v, scores, typical = ResidualScan(group, neighbours, floor, _PARTNERS, among).run()
        pairs = np.array([u, v])
        likely = pairs[:, scores >= bar * math.sqrt(group.typical_effect)]
        z = abs(product_tests(group, neighbours, *likely)[0])
        neighbours = _joined(known, neighbours, likely[:, z >= bar])
        if np.count_nonzero(z >= _clear_z(n_spins) + 1) <= _SETTLED * n_spins:
            break
    return Search(neighbours, pairs, None if group.dependence else typical)


def _joined(known: Neighbours, neighbours: Neighbours, pairs: Integers) -> Neighbours:
    """The neighbours, with each spin of these pairs (2, pairs) added to the other's while it has room."""
    added = [dict.fromkeys(terms) for terms in neighbours]
    for ends in (pairs, pairs[::-1]):
        for spin, other in zip(*ends.tolist(), strict=True):
            added[spin][other] = None
    return [tuple(terms)[: len(own) + MAX_NEIGHBOURS] for terms, own in zip(added, known, strict=True)]


def _clear_z(n_spins: int) -> float:
    """What about one pair in all reaches by chance."""
    return _z_for(min(1 / math.comb(n_spins, 2), _CHANCE_NEIGHBOURS / n_spins))


def _z_for(pvalue: float) -> float:
    return float(-ndtri(pvalue / 2))


def _correlated(group: Group, floor: float) -> tuple[Integers, Integers]:
    """Each spin's most strongly dependent partners. Without strata or covariates, counts of bits find them."""
    n_spins = group.data.n_spins
    if group.is_adjusted:
        return ResidualScan(group, [()] * n_spins, floor, _PARTNERS, np.arange(n_spins)).run()[:2]
    return Partners(n_spins, INFORMATION, floor**2 / 2, _PARTNERS).run(group.data)[0][:2]


def _by_spin(u: Integers, v: Integers) -> dict[int, Iterable[int]]:
    """Each spin's partners among these ranked pairs. A hub keeps more than its own share: those that name it."""
    partners: dict[int, list[int]] = {}
    for a, b in zip(u.tolist(), v.tolist(), strict=True):
        partners.setdefault(a, []).append(b)
        partners.setdefault(b, []).append(a)
    return {spin: partners[spin][: 2 * MAX_NEIGHBOURS] for spin in sorted(partners)}


def _grown(group: Group, known: Neighbours, candidates: dict[int, Iterable[int]], bar: float) -> Neighbours:
    bar *= math.sqrt(group.typical_effect)
    work = [(spin, known[spin], others) for spin, others in candidates.items()]
    units = group.units(len(work), _PARTNERS, 8 if len(known) <= MAX_UNSCREENED_SPINS else 256)
    chosen = chain.from_iterable(each(partial(_select_unit, group, work, bar, units), len(units), "neighbours"))
    neighbours = list(known)
    for spin, terms in zip(candidates, chosen, strict=True):
        neighbours[spin] = terms
    return neighbours


def _select_unit(
    group: Group, work: list[tuple[int, tuple[int, ...], Iterable[int]]], bar: float, units: range, index: int
) -> list[tuple[int, ...]]:
    some = work[items_of(units, index)]
    spins = group.read(chain.from_iterable((spin, *known, *others) for spin, known, others in some))
    names = np.array(list(spins.places))
    chosen = []
    for spin, known, others in some:
        candidates = spins.at(other for other in others if other != spin and other not in known)
        most = len(known) + MAX_NEIGHBOURS
        terms = select(spins.background, spins.values, spins.places[spin], spins.at(known), candidates, bar, most)
        chosen.append(tuple(names[terms].tolist()))
    return chosen
