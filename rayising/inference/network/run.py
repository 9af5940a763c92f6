"""From checked data to a `Network`: set the groups up, test the pairs, and say what was assumed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rayising.arrays import Floats, Integers
from rayising.core.errors import InputError, Refusal, some
from rayising.core.labels import Labels, match
from rayising.core.model import IsingModel
from rayising.data.distinct import Distinct
from rayising.data.rereadable import held_if_small, stored
from rayising.data.source import Source
from rayising.data.views import take_spins
from rayising.inference.network.family import Family, compares_fields
from rayising.inference.network.groups import Group, notes_of
from rayising.inference.network.pairs import Conditioning
from rayising.inference.network.regressions import Regressor
from rayising.inference.network.result import ORIGINS, Network
from rayising.inference.prepare import Prepared

_MOST_WORK = 1e12
"""About ten minutes on one core."""


@dataclass(frozen=True)
class Side:
    """One group's data, and its standardised covariates (samples, covariates) if any."""

    prepared: Prepared
    covariates: Floats | None = None
    n_dropped: int = 0
    """How many rows were left out for want of a covariate."""

    @property
    def notes(self) -> list[str]:
        if not self.n_dropped:
            return notes_of(self.prepared)
        return [*notes_of(self.prepared), f"{self.n_dropped:,} rows with a missing covariate were dropped."]

    def group(self, data: Source) -> Group:
        """`data` are this side's rows, with the spins that are to be used."""
        return Group.of(data, self.covariates, self.prepared.batches)


def run_network(
    side: Side, against: IsingModel | Side | None, *, alpha: float, error: str, form: str = "spin", seed: int = 0
) -> Network:
    data = held_if_small(stored(side.prepared.data))
    labels = data.labels
    notes = side.notes
    distinct = Distinct.every(data.n_spins) if against is not None else Distinct.of(data)
    if against is None:
        regressor = Regressor((side.group(_free_spins(data, distinct)),))
    elif isinstance(against, IsingModel):
        model = against.subset(match(labels, against.labels, "the data", "the model"))
        labels = model.labels if isinstance(labels, range) and not isinstance(against.labels, range) else labels
        regressor = Regressor((side.group(data),), model)
    else:
        regressor = two_groups(side, data, against)
        labels = regressor.groups[1].data.labels if isinstance(labels, range) else labels
        notes += [note for note in against.notes if note not in notes]
    if regressor.work() > _MOST_WORK:
        raise InputError(
            "The model has too many edges at each spin to test them one by one. Take a part of the spins, or compare "
            "the whole with identity_test."
        )
    family = Family.of(regressor, error, ORIGINS[form])
    notes += _gate_notes(family.conditioning, [labels[u] for u in distinct.free])
    return Network(
        labels=labels,
        n_samples=sum(group.data.n_samples for group in regressor.groups),
        alpha=alpha,
        error=error,
        form=form,
        against=None if against is None else "model" if isinstance(against, IsingModel) else "group",
        seed=seed,
        notes=(
            *notes,
            *_column_notes(distinct, labels),
            *assumptions(family.conditioning),
            *_comparison_notes(regressor),
        ),
        _distinct=distinct,
        _family=family,
    )


def two_groups(first: Side, data: Source, second: Side) -> Regressor:
    """`data` are the first side's. The second's spins are put in their order."""
    other = held_if_small(stored(second.prepared.data))
    other = take_spins(other, match(data.labels, other.labels, "the first group", "the second group"))
    return Regressor((first.group(data), second.group(other)), subjects=_shared_subjects(data, other))


def _free_spins(data: Source, distinct: Distinct) -> Source:
    free = distinct.free
    if not len(free):
        raise Refusal("Every column is constant, so there is no network. Check how the values were read.")
    return data if len(free) == data.n_spins else take_spins(data, free)


def _shared_subjects(first: Source, second: Source) -> tuple[Integers, Integers] | None:
    if first.subjects is None or second.subjects is None or not np.isin(first.subjects, second.subjects).any():
        return None
    codes = np.unique(np.concatenate([first.subjects, second.subjects]), return_inverse=True)[1]
    return codes[: first.n_samples], codes[first.n_samples :]


def assumptions(conditioning: Conditioning) -> list[str]:
    """Notes on what the pairs were conditioned on, unless that was all other spins."""
    n_spins = len(conditioning.neighbours)
    n_unsettled = len(conditioning.saturated.unsettled(n_spins))
    if n_unsettled < 2 or n_spins < 3:
        return []
    which = "Each pair" if n_unsettled == n_spins else f"Each pair among {n_unsettled:,} of the spins"
    notes = [f"{which} was conditioned on selected neighbours and not on all spins, which assumes a sparse graph."]
    if conditioning.inflation > 1:
        notes.append(
            f"Many weak dependences were left over, so for their p-values those pairs' z were divided by "
            f"{conditioning.inflation:.2f}. If they have a known cause, give it as strata or covariates."
        )
    return notes


def _column_notes(distinct: Distinct, labels: Labels) -> list[str]:
    notes = []
    if constant := some(repr(labels[u]) for u in distinct.constant):
        notes.append(f"Constant columns were left out: {constant}.")
    if copies := distinct.equations(labels):
        notes.append(f"Duplicate columns were merged, and the first of each has their edges: {copies}.")
    return notes


def _gate_notes(conditioning: Conditioning, labels: Sequence[object]) -> list[str]:
    ends = zip(*np.divmod(conditioning.gates.keys, len(labels)), strict=True)
    if not (pairs := some(f"{labels[u]} - {labels[v]}" for u, v in ends)):
        return []
    pairs += ", and perhaps all others" if conditioning.gates.open_ended else ""
    done = "Each had to show both with the columns that it gates and without them."
    if conditioning.ungated is None:
        done = "They were not tested."
    return [f"Some pairs together decide which cells are missing: {pairs}. {done}"]


def _comparison_notes(regressor: Regressor) -> list[str]:
    notes = []
    if regressor.subjects is not None:
        notes.append(f"The groups are paired, as {len(np.intersect1d(*regressor.subjects)):,} subjects are in both.")
    if (regressor.model is not None or len(regressor.groups) == 2) and not compares_fields(regressor):
        notes.append("Fields were not compared, since they vary with the strata or covariates.")
    return notes
