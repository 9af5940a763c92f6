"""The one door for data: what a method cannot take is refused or set aside here, and noted."""

from dataclasses import dataclass, replace
from typing import Self

from rayising.core.errors import InputError, Refusal
from rayising.data.source import Source
from rayising.data.views import complete_rows, with_design
from rayising.inference.methods import Method, methods_of
from rayising.stats.order.serial import serially_dependent
from rayising.stats.order.sorting import is_sorted

_SORTED = "The rows are sorted by pattern, so they were read as independent draws."
SAY_INDEPENDENT = 'If they are independent draws that were merely sorted, say rows="independent" (--rows independent).'
_MISSING = "Each pair uses the rows where both spins are observed. This assumes that they are missing at random."


@dataclass(frozen=True)
class Prepared:
    """Data that a method can take as they are."""

    data: Source
    given: Source
    """The data before any row was set aside."""
    order_notes: tuple[str, ...] = ()
    ordered: bool = False
    """Whether rows of unknown order were found to depend on each other."""

    @classmethod
    def joint(cls, data: Source, first: Self, second: Self) -> Self:
        """Data that were made of two groups, each prepared on its own."""
        return cls(data, data, tuple(dict.fromkeys(first.order_notes + second.order_notes)))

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
        able = [f'"{name}"' for name, other in methods_of(method.analysis).items() if other.strata != "refused"]
        way_out = f"Use method={able[0]}" if able else "Take each stratum's rows on their own"
        raise Refusal(
            f"The data have strata, but {method} takes one population: groups that differ would pass for couplings. "
            f"{way_out}, or leave out strata= (--strata) to pool them."
        )
    return with_design(data, replace(data.design, strata=None))


def _with_order(prepared: Prepared, method: Method, seed: int) -> Prepared:
    data = prepared.data
    if data.rows == "independent" or method.dependent_rows == "ignored":
        return prepared
    if data.rows == "time-series":
        if method.dependent_rows == "refused":
            raise Refusal(f"The rows are a time series, but {method} needs independent rows. Thin them until they are.")
        return prepared
    if data.n_samples >= 8 and is_sorted(data):
        return replace(prepared, order_notes=(_SORTED,))
    if not serially_dependent(data, seed):
        return prepared
    if method.dependent_rows == "refused":
        raise Refusal(
            f"Neighbouring rows depend on each other, but {method} needs independent rows. {SAY_INDEPENDENT} "
            "If they are a time series, thin them until they are independent."
        )
    return replace(prepared, ordered=True)
