"""Which neighbours a pair can be conditioned on, where cells are missing."""

from collections.abc import Sequence
from functools import reduce
from itertools import chain
from operator import and_
from typing import NamedTuple

from rayising.inference.network.groups import Group, Neighbours

_LEAST_SHARE = 1 / 8
"""One spin's neighbours must leave at least this share of the rows that the other's leave."""


class Sides(NamedTuple):
    """A pair, and what each of its spins is regressed on besides the other."""

    u: int
    v: int
    u_terms: tuple[int, ...]
    v_terms: tuple[int, ...]


def sides_of(groups: Sequence[Group], neighbours: Neighbours, pairs: Sequence[tuple[int, int]]) -> list[Sides]:
    """Both spins' neighbours, unless they are hardly ever observed together, as items of two forms are not.

    Then the spin whose neighbours leave more rows keeps them, which separates it from all other spins. The other
    keeps those that leave enough of these rows.
    """
    sides = [Sides(u, v, _without(neighbours[u], v), _without(neighbours[v], u)) for u, v in pairs]
    if not any(group.data.has_missing for group in groups):
        return sides
    wanted = sorted(set(chain.from_iterable((u, v, *u_terms, *v_terms) for u, v, u_terms, v_terms in sides)))
    seen = dict.fromkeys(wanted, 0)
    for group in (one.sample for one in groups):
        for spin, rows in zip(wanted, group.observed_rows(wanted), strict=True):
            seen[spin] = seen[spin] << group.data.n_samples | rows
    return [_observed_together(one, seen) for one in sides]


def _without(terms: tuple[int, ...], spin: int) -> tuple[int, ...]:
    if spin not in terms:
        return terms
    place = terms.index(spin)
    return terms[:place] + terms[place + 1 :]


def _observed_together(sides: Sides, seen: dict[int, int]) -> Sides:
    """`seen` has a bit for each row in which a spin is observed."""
    both = seen[sides.u] & seen[sides.v]
    u_rows = reduce(and_, map(seen.__getitem__, sides.u_terms), both)
    v_rows = reduce(and_, map(seen.__getitem__, sides.v_terms), both)
    if u_rows.bit_count() >= v_rows.bit_count():
        return sides._replace(v_terms=_affordable(sides.v_terms, u_rows, seen))
    return sides._replace(u_terms=_affordable(sides.u_terms, v_rows, seen))


def _affordable(terms: tuple[int, ...], rows: int, seen: dict[int, int]) -> tuple[int, ...]:
    least = _LEAST_SHARE * rows.bit_count()
    kept = []
    for term in terms:
        if (rows & seen[term]).bit_count() >= least:
            rows &= seen[term]
            kept.append(term)
    return tuple(kept)
