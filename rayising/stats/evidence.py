"""What a test's module returns: a p-value and its grounds, with spins by position."""

import math
import sys
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from rayising.arrays import Array, Floats
from rayising.core.result import Calibration
from rayising.stats.multiplicity import bonferroni

MAX_WITNESSES = 100
CHANCE_CANDIDATES = 30
"""A screen skips values of -log p that more pairs than this reach by chance, as their adjusted p-values are 1."""
SMALLEST_PVALUE = sys.float_info.min
"""A p-value that underflows is reported as this, never as 0."""


DECISIVE = 1e-12
"""A bound this small settles a test with no resamples. That adds at most as much to its level."""


class Component(NamedTuple):
    name: str
    statistic: float
    pvalue: float


class Witnesses(NamedTuple):
    """What to blame, strongest first. v is -1 for a single spin; a NaN p-value becomes null."""

    u: Array
    v: Array
    effect: Array
    pvalue: Array

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))

    def take(self, index: Array | slice) -> Self:
        return type(self)(*(column[index] for column in self))

    def notable(self) -> Self:
        """The strongest, and those after it whose adjusted p-value is below 1."""
        return self.take(slice(min(MAX_WITNESSES, max(1, int((self.pvalue < 1).sum())))))


def highest(scores: Array) -> Array:
    """The places of the MAX_WITNESSES highest scores, best first. Ties go to the earlier place."""
    bar = np.partition(scores, -MAX_WITNESSES)[-MAX_WITNESSES] if len(scores) > MAX_WITNESSES else -np.inf
    places = np.flatnonzero(scores >= bar)
    return places[np.argsort(-scores[places], kind="stable")[:MAX_WITNESSES]]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """See `Result` for the fields. `components` has the decisive statistic first."""

    pvalue: float
    calibration: Calibration
    components: list[Component]
    route: str = "bound"
    null: dict[str, Floats] = field(default_factory=dict)
    """Each resampled statistic's values under the null."""
    witnesses: Witnesses = field(default_factory=Witnesses.none)
    effect: float | None = None
    effect_name: str | None = None
    n_resamples: int = 0
    mc_error: float = 0.0
    hypotheses: pa.Table | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    design_effect: float = 1.0
    n_effective_batches: float = math.inf
    independent_pvalue: float | None = None
    """For rows that depend on each other: what the test gives if they are taken as independent."""
    floor_factor: float = math.inf
    """If the data beat every resample, the factor by which that part's p-value entered `pvalue`."""

    def sharpened(self, bound: float) -> Self:
        """Where the data beat every resample, let a bound that is valid by itself say by how much.

        This costs no level. At or above the least p-value that resampling can give, the verdict does not change.
        Below it, only the bound can reject.
        """
        if not self.floor_factor * bound < self.pvalue:
            return self
        calibration: Calibration = "approximate" if self.calibration == "approximate" else "bound"
        return replace(self, pvalue=self.floor_factor * bound, calibration=calibration, mc_error=0.0)

    def at_least(self, least: float) -> Self:
        """With no p-value below this, for the verdict or for a witness."""
        witnesses = self.witnesses._replace(pvalue=np.maximum(self.witnesses.pvalue, least))
        return replace(self, pvalue=max(self.pvalue, least), witnesses=witnesses)

    def renamed(self, ending: str) -> Self:
        """With this ending on the names of its statistics, to tell them from those of another part of a test."""
        components = [component._replace(name=component.name + ending) for component in self.components]
        return replace(self, components=components, null={name + ending: own for name, own in self.null.items()})

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


def combine_components(components: list[Component], **grounds: Any) -> Evidence:
    """Evidence whose p-value is the smallest of the components' times their number."""
    ranked = sorted(components, key=lambda component: component.pvalue)
    return Evidence(pvalue=float(bonferroni(ranked[0].pvalue, len(ranked))), components=ranked, **grounds)


def combine_tests(parts: list[Evidence], **grounds: Any) -> Evidence:
    """Bonferroni over whole tests, each of which then lists its own statistics."""
    ranked = sorted(parts, key=lambda part: part.pvalue)
    return Evidence(
        pvalue=float(bonferroni(ranked[0].pvalue, len(parts))),
        route="one-pass",
        null={name: values for part in parts for name, values in part.null.items()},
        calibration="bound",
        components=[component for part in ranked for component in part.components],
        n_resamples=sum(part.n_resamples for part in parts),
        mc_error=len(parts) * ranked[0].mc_error,
        floor_factor=len(parts) * min(part.floor_factor for part in parts),
        **grounds,
    )
