"""Two groups as one table, sorted by stratum and then by group."""

from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, Refusal
from rayising.core.hints import say_of_data
from rayising.core.labels import match
from rayising.core.rows import RowDesign
from rayising.data.source import Source
from rayising.data.views import TwoGroups, take_rows, take_spins


class Pooled(NamedTuple):
    data: Source
    sizes: Integers
    """(strata, 2): each group's rows in each stratum. None is 0."""
    rows: Integers
    """Where each row stands in the two groups, end to end. Those of strata that hold only one group are left out."""


def pool(first: Source, second: Source) -> Pooled:
    """The spins are matched by label, and the strata by name."""
    places = match(first.labels, second.labels, "the first group", "the second group")
    if (np.diff(places) < 0).any():
        second = take_spins(second, places)
    both = TwoGroups(first, second, RowDesign("independent"))
    if first.strata is None and second.strata is None:
        return Pooled(both, np.array([[first.n_samples, second.n_samples]]), np.arange(both.n_samples))
    first_strata, second_strata = _shared_strata(first, second)
    rows, sizes = by_stratum(np.concatenate([2 * first_strata, 2 * second_strata + 1]))
    if not len(rows):
        raise Refusal("No stratum holds rows of both groups, so none can be compared. Use coarser strata, or none.")
    return Pooled(take_rows(both, rows), sizes, rows)


def by_stratum(cells: Integers) -> tuple[Integers, Integers]:
    """From each row's 2 * stratum + group: the sorted rows of the strata that hold both groups, and their sizes."""
    sizes = np.bincount(cells, minlength=(cells.max() | 1) + 1).reshape(-1, 2)
    mixed = sizes.min(axis=1) > 0
    rows = np.flatnonzero(mixed[cells // 2])
    return rows[np.argsort(cells[rows], kind="stable")], sizes[mixed]


def _shared_strata(first: Source, second: Source) -> list[Array]:
    """Each group's strata under one set of codes. They are matched by name, as each group has codes of its own."""
    codes: dict[str, int] = {}
    shared = []
    for which, group in (("first", first), ("second", second)):
        if group.strata is None:
            raise InputError(f"The {which} group has no strata, but the other has. Give them for both or for neither.")
        names = group.info.get("strata_names", ())
        if len(names) != group.design.n_strata:
            raise InputError(
                f"The strata of the {which} group have lost their names, so they cannot be matched with the other's. "
                f"Give them again, with {say_of_data('strata')}."
            )
        shared.append(np.array([codes.setdefault(str(name), len(codes)) for name in names])[group.strata])
    return shared
