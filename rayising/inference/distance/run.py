"""From prepared data to a `Distance`: fill the rows, fit the temperature, estimate, and look for what is not Ising."""

import math
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from rayising.core.columns import float_column
from rayising.core.labels import Labels, are_names, label_column
from rayising.core.model import IsingModel
from rayising.data.constants import constant_notes
from rayising.data.rereadable import held_if_small, stored
from rayising.fitting.provenance import fitted_distance_notes
from rayising.inference.discriminants import energies, some_rows
from rayising.inference.distance.deviations import Deviations
from rayising.inference.distance.estimate import Scaling, checked_terms, estimate, n_folds_for
from rayising.inference.distance.limits import Limits
from rayising.inference.distance.missing import shares_left
from rayising.inference.distance.result import Distance
from rayising.inference.identity.imputation import imputed
from rayising.inference.identity.modes import examine, independent_rows
from rayising.inference.identity.residuals import Conditionals, fit_factor
from rayising.inference.identity.run import in_order_of
from rayising.inference.prepare import Prepared
from rayising.sampling.best_effort import best_draws
from rayising.stats.folds import RowFolds

_LONG_MEMORY = (
    "The rows hold too few independent stretches or subjects for any limits. More, or a longer series, are needed."
)
_SAMPLED = "All pairs were searched for clear couplings, and a random {:.1%} of them for faint ones."
_ROUGH = "The model lacks more couplings than could be fitted. Their part is rough, and the limits allow for that."
_DIAGNOSED = "The model has no exact sampler, so it was drawn from by chains that passed their diagnostics."
_FAINT = "The root mean squares leave out fields and couplings that are opposed too seldom to be told: {:,}."
_FACTOR_ERRORS = 4.0
NO_TRACE = "rows show no trace of the model"
NO_PATTERN = "rows lack a pattern that the model often gives"
_DILUTED = "Drawn cells agree with the model, so the upper limits allow for the errors that they hide."


@dataclass(frozen=True)
class Measured:
    """A distance before any level is chosen. `factor` is the fitted inverse temperature, if there is one."""

    limits: Limits
    factor: float | None
    shows_model: bool
    """Whether that factor is clearly above 0. Fair coins follow every model at an infinite temperature."""
    labels: Labels
    n_samples: int
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        prepared: Prepared,
        given: IsingModel,
        *,
        fit_temperature: bool,
        budget: float,
        seed: int,
        thorough: bool = False,
    ) -> Self:
        """If it is `thorough`, the pairs outside the model may take the whole `budget`."""
        model = in_order_of(prepared, given)
        terms = checked_terms(model, prepared.data.n_samples)
        filled = imputed(prepared.data, model, seed, fit_temperature=fit_temperature)
        data = held_if_small(stored(filled.data))
        factor = 1.0
        factor_error = 0.0
        scaling = None
        if fit_temperature:
            factor, factor_error = fit_factor(Conditionals.of(model), data)
            some = some_rows(data, seed)
            scaling = Scaling(model, float(energies(model, some.bits, len(some)).var()))
            model = model.scaled(factor)
        draws = best_draws(model, budget)
        rows = RowFolds.of(data, n_folds_for(model, data.n_samples), prepared.batches, seed)
        found = estimate(
            Deviations.of(rows, model, draws),
            model,
            terms,
            scaling if factor else None,
            1e9 * budget if thorough else 0.0,
        )
        on_all = examine(some_rows(data, seed), model, draws, budget, seed)
        examined = on_all
        if prepared.batches is not None and (independent := independent_rows(prepared, data, seed)) is not None:
            examined = examine(independent, model, draws, budget, seed)
        limits = Limits(
            found,
            examined.discriminants,
            on_all.discriminants,
            examined.obstacle is None,
            data.n_samples,
            *shares_left(prepared.data, terms),
            saved_by_temperature=None if scaling is None else scaling.energy_variance * found.factor_change**2,
        )
        if prepared.batches is not None and examined is on_all:
            # Few subjects or stretches differ from any model by themselves, so a misfit shows nothing either way.
            if limits.misfit is not None:
                examined = examine(None, model, draws, budget, seed)
            limits = replace(limits, discriminants=[], is_examined=examined.obstacle is None)
        notes = [*_notes(limits, prepared), *examined.notes, *filled.notes, *fitted_distance_notes(given)]
        if draws is not None and draws.is_diagnosed:
            notes.append(_DIAGNOSED)
        if factor <= _FACTOR_ERRORS * factor_error:
            notes.insert(0, f"The {NO_TRACE}: the fitted inverse temperature cannot be told from 0.")
        best_factor = max(factor + found.factor_change, 0.0) if limits.misfit is None else factor
        labels = model.labels if are_names(model.labels) else data.labels
        shows_model = factor > _FACTOR_ERRORS * factor_error
        return cls(limits, best_factor if fit_temperature else None, shows_model, labels, data.n_samples, tuple(notes))

    def distance(self, alpha: float, seed: int, further_notes: tuple[str, ...]) -> Distance:
        limits = self.limits
        found = limits.estimates
        u, v, couplings = found.lacking
        squares = found.coupling_squares
        return Distance(
            **limits.interval(alpha)._asdict(),
            alpha=alpha,
            on_edges=limits.on_edges(alpha),
            coupling_error=None if squares is None else limits.root_of(squares, alpha),
            field_error=limits.root_of(found.field_squares, alpha),
            lacking=pa.table(
                {
                    "u": label_column(self.labels, u),
                    "v": label_column(self.labels, v),
                    "coupling": float_column(couplings),
                }
            ),
            inverse_temperature=self.factor,
            n_samples=self.n_samples,
            n_spins=len(self.labels),
            seed=seed,
            notes=(*self.notes, *further_notes),
        )


def _notes(limits: Limits, prepared: Prepared) -> list[str]:
    found = limits.estimates
    notes = []
    if limits.misfit is not None:
        notes.append(_not_ising(limits.misfit.name))
    if found.rare.runaway.any():
        notes.append(f"The {NO_PATTERN}, as with a stuck spin. The distance may be infinite.")
    if math.isinf(found.total.noise + found.regressed.noise):
        notes.append(_LONG_MEMORY)
    elif prepared.batches is not None:
        notes.append("The rows may depend on each other, and the intervals allow for it.")
    if found.rare.faint.any():
        notes.append(_FAINT.format(found.rare.faint.sum()))
    if found.share_of_pairs < 1:
        notes.append(_SAMPLED.format(found.share_of_pairs))
    if limits.remainder_is_shown:
        notes.append(_ROUGH)
    if prepared.data.has_missing:
        notes.append(_DILUTED)
    return [*notes, *constant_notes(prepared.data)]


def _not_ising(statistic: str) -> str:
    return (
        f"The rows are not those of an Ising model in equilibrium: they differ from this one in their {statistic} by "
        "more than their couplings explain. They may be stuck in some modes, or have couplings of three or more spins."
    )
