"""Two groups as one table, sorted by stratum and then by group."""

from functools import partial
from typing import NamedTuple

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, Refusal
from rayising.core.hints import say_of_data
from rayising.core.labels import match
from rayising.core.rows import RowDesign
from rayising.data.rereadable import held_if_small, stored
from rayising.data.sorting import Census, Labeller, slice_of, stable_order
from rayising.data.source import Source
from rayising.data.views import TwoGroups, take_spins
from rayising.inference.two_sample.block_permutation import SIDE


class Pooled(NamedTuple):
    data: Source
    sizes: Integers
    """(strata, 2): each group's rows in each stratum. None is 0."""
    cells: Array | None = None
    """With strata: 2 * stratum + group for each row of the two groups, end to end."""

    def rows(self) -> Integers:
        """Where each row stands in the two groups, end to end."""
        if self.cells is None:
            return np.arange(self.data.n_samples)
        order = stable_order(self.cells)
        return np.asarray(order[_is_mixed(np.bincount(self.cells))[self.cells[order]]])


def pool(first: Source, second: Source) -> Pooled:
    """The spins are matched by label, and the strata by name."""
    places = match(first.labels, second.labels, "the first group", "the second group")
    if (np.diff(places) < 0).any():
        second = take_spins(second, places)
    both: Source = TwoGroups(first, second, RowDesign("independent"))
    # Each tile of pairs reads its own spins, but a stream can only be drawn whole.
    both = held_if_small(both if both.n_spins <= SIDE // (1 + both.has_missing) else stored(both))
    if first.strata is None and second.strata is None:
        return Pooled(both, np.array([[first.n_samples, second.n_samples]]))
    first_strata, second_strata = _shared_strata(first, second)
    cells = np.concatenate([2 * first_strata, 2 * second_strata + 1])
    if (found := by_stratum(both, partial(slice_of, cells))) is None:
        raise Refusal("No stratum holds rows of both groups, so none can be compared. Use coarser strata, or none.")
    return Pooled(*found, cells)


def by_stratum(data: Source, cells: Labeller) -> tuple[Source, Integers] | None:
    """From each row's 2 * stratum + group: the sorted rows of the strata that hold both groups, and their sizes."""
    census = Census.of(data, cells)
    sizes = census.sizes
    mixed = _is_mixed(sizes)
    return (census.sorted(mixed), sizes[mixed].reshape(-1, 2)) if mixed.any() else None


def _is_mixed(sizes: Integers) -> Array:
    """For each cell, from their sizes: whether its stratum has rows of both groups."""
    by_group = np.append(sizes, np.zeros(len(sizes) % 2, np.int64)).reshape(-1, 2)
    return np.repeat(by_group.min(axis=1) > 0, 2)[: len(sizes)]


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
        shared.append(np.array([codes.setdefault(str(name), len(codes)) for name in names], np.int32)[group.strata])
    return shared
