"""What all tests share: the options that each takes, and the step from evidence to a labelled result."""

import math
import pkgutil
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from rayising.arrays import Floats
from rayising.core.columns import float_column, text_column
from rayising.core.errors import check_count, check_number
from rayising.core.labels import Labels, label_column
from rayising.core.result import Result
from rayising.core.seeds import resolve_seed
from rayising.data.constants import constant_notes
from rayising.inference.methods import Method, find_method
from rayising.inference.prepare import Prepared
from rayising.stats.evidence import MAX_WITNESSES, SMALLEST_PVALUE, Component, Evidence, Witnesses
from rayising.stats.monte_carlo import n_draws
from rayising.stats.schemes import SchemeFactory
from rayising.theory.graph_sizes import METHODS as GRAPH_TESTS

_CUT_SHORT = f"Only the {MAX_WITNESSES} strongest witnesses are listed. associations and network give whole lists."


@dataclass(frozen=True)
class Question:
    """A test's method and its checked options. `draws` is the most resamples that it may draw."""

    method: Method
    alpha: float
    seed: int
    draws: int

    @classmethod
    def checked(cls, test: str, method: str, alpha: float, seed: int | None, resamples: int | None = None) -> Self:
        alpha = check_number("alpha", alpha, 0, 1)
        draws = n_draws(alpha, None if resamples is None else check_count("resamples", resamples))
        return cls(find_method(test, method), alpha, resolve_seed(seed), draws)

    @property
    def test(self) -> str:
        return self.method.analysis

    @property
    def scheme(self) -> SchemeFactory | None:
        """The null scheme that the method names, if it does not use the test's own."""
        return None if self.method.scheme is None else pkgutil.resolve_name(self.method.scheme)

    def result(
        self, evidence: Evidence, prepared: Prepared, *, kept: str, rejected: str, power_guaranteed: bool | None = None
    ) -> Result:
        """Label the evidence, and put the verdict in words."""
        if math.isnan(evidence.pvalue):
            raise FloatingPointError(f"The {self.test} test gave no p-value; please report this.")
        data = prepared.data
        effective_samples = data.n_samples / max(evidence.design_effect, 1)
        notes = [*evidence.notes, *prepared.dependence_notes(evidence.independent_pvalue), *prepared.notes]
        if not any(note.startswith("Constant") for note in notes):  # Some methods say what they did about them.
            notes += constant_notes(data)
        if evidence.independent_pvalue is not None or prepared.thinned:
            n_effective = min(effective_samples, evidence.n_effective_batches)
            if prepared.thinned and not prepared.exchangeable:
                n_effective = 1.0
            # So many independent rows all lean the same way with this probability.
            least = 2 ** (1 - n_effective)
            if not prepared.is_declared and (evidence.independent_pvalue or 0) <= self.alpha and not prepared.thinned:
                kept = "undecided, unless the rows are independent"
            if least > self.alpha:
                least = 1.0
                kept = "too few effective rows to tell"
                notes.insert(0, _too_few(n_effective, self.alpha))
            evidence = evidence.at_least(least)
        may_be_cut = self.test not in GRAPH_TESTS and len(evidence.witnesses.u) == MAX_WITNESSES
        if may_be_cut and evidence.witnesses.pvalue.max() <= self.alpha:
            notes.append(_CUT_SHORT)
        pvalue = min(1.0, max(float(evidence.pvalue), SMALLEST_PVALUE))
        return Result(
            test=self.test,
            method=self.method.name,
            route=evidence.route,
            conclusion=rejected if pvalue <= self.alpha else kept,
            pvalue=pvalue,
            alpha=self.alpha,
            statistic=float(evidence.components[0].statistic),
            calibration="approximate" if prepared.thinned else evidence.calibration,
            effect=evidence.effect,
            effect_name=evidence.effect_name,
            n_samples=data.n_samples,
            effective_samples=effective_samples,
            n_spins=data.n_spins,
            n_resamples=evidence.n_resamples,
            mc_error=evidence.mc_error,
            power_guaranteed=power_guaranteed,
            seed=self.seed,
            witnesses=_witness_table(evidence.witnesses, data.labels),
            components=_component_table(evidence.components),
            null_distribution=_null_table(evidence.null),
            hypotheses=evidence.hypotheses,
            notes=tuple(notes),
            details=evidence.details,
        )


def _too_few(n_effective: float, alpha: float) -> str:
    needed = math.ceil(1 - math.log2(alpha))
    return (
        f"The rows are worth about {n_effective:.2g} independent ones, and a p-value of {alpha:g} takes at least "
        f"{needed}, so p = 1. More subjects or a longer series are needed."
    )


def _witness_table(witnesses: Witnesses, labels: Labels) -> pa.Table:
    return pa.table(
        {
            "u": label_column(labels, witnesses.u),
            "v": label_column(labels, witnesses.v),
            "effect": float_column(witnesses.effect),
            "pvalue": float_column(np.clip(witnesses.pvalue, SMALLEST_PVALUE, 1.0)),
        }
    )


def _component_table(components: list[Component]) -> pa.Table:
    names, statistics, pvalues = zip(*components, strict=True)
    return pa.table(
        {
            "name": text_column(names),
            "statistic": float_column(statistics),
            "pvalue": float_column(np.clip(pvalues, SMALLEST_PVALUE, 1.0)),
        }
    )


def _null_table(null: dict[str, Floats]) -> pa.Table | None:
    """One column for each statistic. Those whose resampling stopped early end in nulls."""
    if not null:
        return None
    length = max(map(len, null.values()))
    return pa.table({name: float_column(np.append(own, [np.nan] * (length - len(own)))) for name, own in null.items()})
