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
_DILUTED = "Drawn cells agree with the model, so the upper limits allow for the errors that they hide."


@dataclass(frozen=True)
class Measured:
    """A distance before any level is chosen. `factor` is the fitted inverse temperature, if there is one."""

    limits: Limits
    factor: float | None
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
        scaling = None
        if fit_temperature:
            factor, _ = fit_factor(Conditionals.of(model), data)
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
        independent = independent_rows(prepared, data, seed)
        examined = examine(some_rows(data, seed) if independent is None else independent, model, draws, budget, seed)
        limits = Limits(
            found,
            examined.discriminants,
            examined.obstacle is None,
            *shares_left(prepared.data, terms),
            saved_by_temperature=None if scaling is None else scaling.energy_variance * found.factor_change**2,
        )
        if independent is None and limits.misfit is not None:
            # Few subjects or stretches differ from any model by themselves, so this shows nothing either way.
            examined = examine(None, model, draws, budget, seed)
            limits = replace(limits, discriminants=[], is_bounded=False)
        notes = [*examined.notes, *filled.notes]
        if limits.misfit is not None:
            notes.insert(0, _not_ising(limits.misfit.name))
        if math.isinf(found.total.noise):
            notes.insert(0, _LONG_MEMORY)
        elif prepared.batches is not None:
            notes.append("The rows may depend on each other, and the intervals allow for it.")
        if found.share_of_pairs < 1:
            notes.append(_SAMPLED.format(found.share_of_pairs))
        if limits.remainder_is_shown:
            notes.append(_ROUGH)
        if prepared.data.has_missing:
            notes.append(_DILUTED)
        notes += (*fitted_distance_notes(given), *constant_notes(prepared.data))
        if draws is not None and draws.is_diagnosed:
            notes.append(
                "The model has no exact sampler, so it was drawn from by chains that passed their diagnostics."
            )
        best_factor = max(factor + found.factor_change, 0.0) if limits.misfit is None else factor
        labels = model.labels if are_names(model.labels) else data.labels
        return cls(limits, best_factor if fit_temperature else None, labels, data.n_samples, tuple(notes))

    def distance(self, alpha: float, seed: int, further_notes: tuple[str, ...]) -> Distance:
        limits = self.limits
        found = limits.estimates
        u, v, couplings = found.lacking
        squares = found.coupling_squares
        return Distance(
            **limits.interval(alpha)._asdict(),
            alpha=alpha,
            on_edges=limits.part(found.regressed, alpha),
            coupling_error=None if squares is None else limits.part(squares, alpha, is_square=True),
            field_error=limits.part(found.field_squares, alpha, is_square=True),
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


def _not_ising(statistic: str) -> str:
    return (
        f"The rows are not those of an Ising model in equilibrium: they differ from this one in their {statistic} by "
        "more than their couplings explain. They may be stuck in some modes, or have couplings of three or more spins."
    )
