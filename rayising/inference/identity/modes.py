"""The weights of a cold model's modes. Rows that are stuck in the wrong ones pass every check of single spins."""

from dataclasses import replace
from typing import NamedTuple

from scipy.special import ndtr

from rayising.core.model import IsingModel
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.inference.discriminants import FEWEST_ROWS, Discriminant, against_annealing, against_draws, some_rows
from rayising.inference.methods import Method
from rayising.inference.prepare import Prepared, prepare
from rayising.sampling.best_effort import Draws, best_draws
from rayising.sampling.choose import trusted_sampler
from rayising.stats.evidence import Component, Evidence
from rayising.stats.multiplicity import bonferroni

BUDGET = 10.0
"""The nominal seconds that a diagnosed sampler gets, unless the user says otherwise."""
UNEXAMINED = "the weights of the model's modes could not be examined"
_SHARE = 0.02
"""The modes are tested at this share of the level. Where their weights are wrong, they are mostly far out."""
_FACTOR_ERRORS = 3.0
_FEW_ROWS = f"the data have fewer than {FEWEST_ROWS} independent rows"
_NO_SAMPLER = "no sampler mixed within the budget, so the rows were only held against slow annealing"


class Examination(NamedTuple):
    """`obstacle` says why the rows were not compared with draws from the model, and is None if they were."""

    discriminants: list[Discriminant]
    obstacle: str | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        if self.obstacle is None:
            return ()
        return (f"Wrong weights between distant modes would go unseen: {self.obstacle}.",)


def independent_rows(prepared: Prepared, data: Source, seed: int) -> Samples | None:
    """Some rows of `data`, which are the prepared ones made complete, if enough of them are independent."""
    if prepared.batches is not None:
        thinned = prepare(data, Method("identity", "auto", strata="pooled"), seed)
        if thinned.thinned and not thinned.exchangeable:
            return None
        data = thinned.data
    return some_rows(data, seed) if data.n_samples >= FEWEST_ROWS else None


def examine(rows: Samples | None, model: IsingModel, draws: Draws | None, budget: float, seed: int) -> Examination:
    if rows is None:
        return Examination([], _FEW_ROWS)
    if draws is None:
        return Examination(against_annealing(rows, model, budget), _NO_SAMPLER)
    return Examination(against_draws(rows, model, draws, seed))


def with_modes(
    evidence: Evidence, prepared: Prepared, model: IsingModel, *, alpha: float, budget: float, seed: int
) -> tuple[Evidence, bool]:
    """The default test's evidence, with the modes examined where it has not done so; and whether they have been.

    It has if the model has an exact or certified sampler, and no temperature was fitted.
    """
    factor = evidence.details.get("inverse_temperature")
    if evidence.pvalue <= alpha or factor == 0 or (factor is None and trusted_sampler(model)):
        return evidence, True
    factor_error = 0.0
    if factor is not None:
        model = model.scaled(factor)
        factor_error = _FACTOR_ERRORS * evidence.details["inverse_temperature_error"] / factor
    rows = independent_rows(prepared, prepared.data, seed)
    found = examine(rows, model, None if rows is None else best_draws(model, budget), budget, seed)
    components = [Component(f"modes: {one.name}", z := one.z(factor_error), ndtr(-z)) for one in found.discriminants]
    if components:
        best = min(components, key=lambda component: component.pvalue)
        pvalue = float(bonferroni(best.pvalue, round(len(components) / _SHARE)))
        listed = [best, *evidence.components] if pvalue < evidence.pvalue else [*evidence.components, best]
        evidence = replace(evidence, components=listed, calibration="approximate")
        if pvalue < evidence.pvalue:
            evidence = replace(evidence, pvalue=pvalue, mc_error=0.0)
        if pvalue <= alpha:
            note = "Each spin fits given the others, but the rows as a whole do not: they may be stuck in some modes."
            return evidence.noting(note), True
    return evidence.noting(*found.notes), found.obstacle is None
