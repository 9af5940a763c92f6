"""The comparisons that two groups with missing cells allow. Complete data make one, of all spins.

Most spins are compared on their observed rows. Those whose rows are selected differently in the two groups are
compared among rows that agree on the gates. Where no few gates account for the selection, a spin's mean is compared
with its missing cells set to the values that would hide a difference, which needs no assumption.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import some
from rayising.data.gathering import as_block
from rayising.data.runs import Runs
from rayising.data.samples import Samples, observed_cells
from rayising.data.source import Block, Source
from rayising.data.views import View, take_spins
from rayising.inference.two_sample.masks import exchangeable_cells
from rayising.inference.two_sample.means import Comparison, changed_means, spin_deviations
from rayising.inference.two_sample.pooling import by_stratum
from rayising.inference.two_sample.selection import Selection, find_selection
from rayising.kernels.bits.packing import pack, trimmed
from rayising.scan.margins import margins_of
from rayising.stats.evidence import Component, Witnesses, combine_components

_MOST_GATES = 4
_HIDDEN = "The groups differ in which cells are missing, so some more were hidden at random to make their rows alike."
_GIVEN_GATES = "The groups differ in who has a value for {}. These were compared among rows that agree on {}."
_WORST_CASE = (
    "The groups differ in who has a value for {}, in a way that no few spins explain. Only their means were compared, "
    "with the missing cells set against a difference."
)


@dataclass(frozen=True)
class Part:
    """Some spins, whose rows are sorted by stratum and then group."""

    data: Source
    exchangeable: Source
    """`data` itself, or with cells hidden so that the groups' masks are alike."""
    sizes: Integers
    spins: Integers
    """The spins' places in the whole table."""
    blamed: Array
    """Which of them this part answers for."""

    @classmethod
    def of(cls, data: Source, sizes: Integers, spins: Integers, blamed: Array, seed: int) -> Self:
        return cls(data, exchangeable_cells(data, sizes, seed), sizes, spins, blamed)

    def in_place(self, witnesses: Witnesses) -> Witnesses:
        """Witnesses among this part's spins, by their places in the whole table."""
        return witnesses._replace(u=self.spins[witnesses.u], v=np.where(witnesses.v < 0, -1, self.spins[witnesses.v]))

    def own(self, witnesses: Witnesses) -> Witnesses:
        """Those of the witnesses that this part answers for, in place."""
        return self.in_place(witnesses.take(self.blamed[witnesses.u] | (witnesses.v >= 0) & self.blamed[witnesses.v]))


class Plan(NamedTuple):
    parts: dict[str, Part]
    """By what the names of their statistics end in."""
    whole: Part | None
    """A part in which every spin is compared or held fixed, as a comparison of couplings needs."""
    unexplained: Integers
    """The spins that are left to `compare_worst_case`."""
    notes: tuple[str, ...]


def plan_parts(pooled: Source, sizes: Integers, seed: int) -> Plan:
    selection = find_selection(pooled, sizes)
    plain = np.flatnonzero(selection.comparable)
    unexplained = np.flatnonzero(~selection.comparable)
    parts = {}
    whole = None
    notes = []
    if len(plain):
        data = take_spins(pooled, plain) if len(unexplained) else pooled
        parts[""] = Part.of(data, sizes, plain, np.ones(len(plain), bool), seed)
    if not len(unexplained):
        whole = parts[""]
    elif given := _given_gates(pooled, sizes, selection, seed):
        part, gates = given
        parts[" given the gates"] = part
        notes.append(_GIVEN_GATES.format(_names(pooled, part.spins[part.blamed]), _names(pooled, gates)))
        unexplained = np.setdiff1d(unexplained, part.spins)
        if (
            len(part.spins) + len(gates) == pooled.n_spins
            and margins_of(take_spins(pooled, gates)).total.min() == pooled.n_samples
        ):
            whole = part
    if len(unexplained):
        notes.append(_WORST_CASE.format(_names(pooled, unexplained)))
    if any(part.exchangeable is not part.data for part in parts.values()):
        notes.append(_HIDDEN)
    return Plan(parts, whole, unexplained, tuple(notes))


def _names(pooled: Source, spins: Integers) -> str:
    return some([pooled.labels[u] for u in spins])


def _given_gates(pooled: Source, sizes: Integers, selection: Selection, seed: int) -> tuple[Part, Integers] | None:
    """Split the strata by one gate after another, until the masks show no selection. Returns the gates too."""
    selected = ~selection.comparable
    data: Source = pooled
    spins = np.arange(pooled.n_spins)
    gates: list[int] = []
    while len(gates) < _MOST_GATES and not selection.comparable.all():
        gate = int(np.bincount(selection.gates, selection.scores * ~selection.comparable).argmax())
        gates.append(spins[gate])
        others = np.delete(np.arange(len(spins)), gate)
        split = partial(_split_cells, take_spins(data, np.array([gate])), Runs.of(sizes.ravel()))
        if not len(others) or (found := by_stratum(take_spins(data, others), split)) is None:
            return None
        data, sizes = found
        spins = spins[others]
        selection = find_selection(data, sizes)
    kept = np.flatnonzero(selection.comparable)
    if not selected[spins[kept]].any():
        return None
    return Part.of(take_spins(data, kept), sizes, spins[kept], selected[spins[kept]], seed), np.array(gates)


def _split_cells(gate: Source, cells: Runs, rows: range) -> Array:
    """2 * stratum + group, with the strata split by one spin. A gate that is itself missing counts as a third value."""
    bits, observed, n_rows = gate.block(range(1), rows)
    values = Samples(bits, n_rows, observed=observed).to_numpy()[:, 0] + 1
    own = cells[rows.start : rows.stop]
    return np.asarray(np.repeat(own.labels // 2 * 6 + own.labels % 2, own.lengths) + 2 * values)


@dataclass(frozen=True, eq=False)
class _Filled(View):
    """Missing cells are +1 in one group and -1 in the other."""

    groups: Runs
    up_in_second: Array
    """For each spin, whether it is the second group that gets +1."""

    @property
    def has_missing(self) -> bool:
        return False

    def block(self, spins: range, samples: range) -> Block:
        block = self.source.block(spins, samples)
        in_second = pack(np.asarray(self.groups[samples.start : samples.stop], bool)[:, None])
        ups = np.where(self.up_in_second[spins.start : spins.stop, None], in_second, ~in_second)
        return as_block([trimmed(block.bits | ups & ~observed_cells(block), len(samples))], len(samples))


def compare_worst_case(pooled: Source, sizes: Integers, spins: Integers) -> Comparison:
    """Fisher's test of these spins' means, with the missing cells filled so as to bring the groups together."""
    data = take_spins(pooled, spins)
    groups = Runs.of(sizes.ravel(), np.arange(sizes.size) % 2)
    surely_higher = spin_deviations(_Filled(data, groups, np.ones(len(spins), bool)), sizes).deviations > 0
    filled = _Filled(data, groups, surely_higher)
    found = spin_deviations(filled, sizes)
    sure = surely_higher | (found.deviations < 0)
    witnesses, _ = changed_means(filled, sizes, found._replace(deviations=found.deviations * sure))
    witnesses = witnesses._replace(u=spins[witnesses.u], pvalue=np.where(sure[witnesses.u], witnesses.pvalue, 1.0))
    strongest = Component("spin max in the worst case", abs(witnesses.effect[0]), witnesses.pvalue.min())
    return Comparison(combine_components([strongest], calibration="bound"), witnesses, Witnesses.none())
