"""The one door for data: what a method cannot take is refused or set aside here, and noted."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rayising.core.errors import InputError, Refusal
from rayising.core.hints import say, say_of_data
from rayising.core.rows import RowDesign
from rayising.data.source import Source
from rayising.data.views import complete_rows, take_rows, with_design
from rayising.inference.methods import Method, methods_of
from rayising.stats.batches import Batches
from rayising.stats.evidence import SMALLEST_PVALUE
from rayising.stats.order.memory import has_memory
from rayising.stats.order.sorting import is_sorted
from rayising.stats.order.thinning import thinned_rows

_SORTED = "The rows are sorted by pattern, so they were read as independent draws."
_MISSING = "Incomplete rows were used. Whether a cell is missing may depend on observed cells only (MAR)."


@dataclass(frozen=True)
class Prepared:
    """Data that a method can take as they are."""

    data: Source
    given: Source
    """The data before any row was set aside."""
    order_notes: tuple[str, ...] = ()
    batches: Batches | None = None
    """For a method that corrects for rows which depend on each other: their batches, if they may."""
    exchangeable: bool = False
    """Whether the order of the rows is known to mean nothing."""
    thinned: bool = False
    """Whether rows were left out so that the rest are independent. If that failed, they are not `exchangeable`."""

    @classmethod
    def joint(cls, data: Source, first: Self, second: Self) -> Self:
        """Data that were made of two groups, each prepared on its own."""
        given = second.given if second.is_declared else first.given
        return cls(data, given, tuple(dict.fromkeys(first.order_notes + second.order_notes)))

    @property
    def is_declared(self) -> bool:
        """Whether the user has said that the rows depend on each other."""
        return self.given.subjects is not None or self.given.rows == "time-series"

    def dependence_notes(self, independent_pvalue: float | None) -> list[str]:
        """Why the rows were not taken as independent, and what would come of taking them so."""
        if independent_pvalue is None and not self.thinned:
            return []
        cause = "Neighbouring rows" if self.given.subjects is None else "Rows of one subject"
        if self.thinned and not self.exchangeable:
            remedy = "at every spacing that leaves enough of them"
        elif self.thinned:
            remedy = f"so only {self.data.n_samples:,} of {self.given.n_samples:,} were used"
        else:
            pvalue = max(independent_pvalue or 0, SMALLEST_PVALUE)
            remedy = f"and the p-value allows for it. Independent rows would give p = {pvalue:.3g}"
        done = f"{cause} may depend on each other, {remedy}."
        return [
            done if self.is_declared else f"{done} If they are independent, use {say_of_data('rows', 'independent')}."
        ]

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data were read, and what was assumed of them or left out."""
        notes = [*self.order_notes, *self.data.info.get("notes", ())]
        if self.data.has_missing:
            notes.append(_MISSING)
        if dropped := self.data.info.get("dropped_rows"):
            notes.append(f"{dropped:,} rows with missing cells were dropped.")
        return tuple(notes)


def prepare(given: Source, method: Method, seed: int = 0) -> Prepared:
    """Hold the data to what the method declares. A stream may still be without a length."""
    _check_size(given, method)
    data = _with_strata(given, method)
    if method.missing == "dropped":
        data = complete_rows(data, method.min_samples)
    return _with_order(Prepared(data, given), method, seed)


def _check_size(data: Source, method: Method) -> None:
    if data.n_spins < method.min_spins:
        raise InputError(f"Too few columns: {method} needs at least {method.min_spins} spins, not {data.n_spins}.")
    if method.max_samples is not None and data.n_samples > method.max_samples:
        raise InputError(f"Too many rows: {method} takes at most {method.max_samples:,}, not {data.n_samples:,}.")


def _with_strata(data: Source, method: Method) -> Source:
    if data.strata is None or method.strata == "within":
        return data
    if method.strata == "refused" and data.design.n_strata > 1:
        able = [name for name, other in methods_of(method.analysis).items() if other.strata != "refused"]
        way_out = f"Use {say('method', able[0])}" if able else "Take each stratum's rows on their own"
        raise Refusal(
            f"The data have strata, but {method} takes one population: groups that differ would pass for couplings. "
            f"{way_out}, or read the data without {say('strata')} to pool them."
        )
    return with_design(data, replace(data.design, strata=None))


def _with_order(prepared: Prepared, method: Method, seed: int) -> Prepared:
    data = prepared.data
    prepared = replace(prepared, exchangeable=data.rows == "independent")
    if method.dependent_rows == "ignored":
        return prepared
    if data.rows != "time-series" and not _has_repeated_subjects(data):
        if data.rows == "independent" or not has_memory(data, seed):
            return prepared
        if is_sorted(data):
            return replace(prepared, order_notes=(_SORTED,), exchangeable=True)
    if method.dependent_rows == "corrected":
        return replace(prepared, batches=Batches.of(data.design, data.n_samples))
    rows = thinned_rows(data, seed)
    thinned = rows is None or len(rows) < data.n_samples
    if rows is not None and thinned:
        data = take_rows(data, rows)
    data = with_design(data, RowDesign("independent", data.strata))
    return replace(prepared, data=data, thinned=thinned, exchangeable=rows is not None)


def _has_repeated_subjects(data: Source) -> bool:
    return data.subjects is not None and len(np.unique(data.subjects)) < data.n_samples
