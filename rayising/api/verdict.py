"""What all tests share: the options that each takes, and the step from evidence to a labelled result."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from rayising.core.columns import float_column, text_column
from rayising.core.errors import InputError, check_choice, check_count, check_number
from rayising.core.labels import label_column
from rayising.core.result import Result
from rayising.core.seeds import resolve_seed
from rayising.data.source import Source
from rayising.stats.evidence import SMALLEST_PVALUE, Evidence
from rayising.stats.monte_carlo import n_draws

_MISSING = "Each pair uses the rows where both spins are observed. This assumes that gaps do not depend on the values."


@dataclass(frozen=True)
class Question:
    """A test's name and its checked options. `draws` is the most null copies that it may draw."""

    test: str
    method: str
    alpha: float
    seed: int
    draws: int

    @classmethod
    def checked(
        cls,
        test: str,
        method: str,
        methods: tuple[str, ...],
        alpha: float,
        seed: int | None,
        resamples: int | None = None,
    ) -> Self:
        alpha = check_number("alpha", alpha, 0, 1)
        draws = n_draws(alpha, None if resamples is None else check_count("resamples", resamples))
        return cls(test, check_choice("method", method, methods), alpha, resolve_seed(seed), draws)

    def result(
        self, evidence: Evidence, data: Source, *, kept: str, rejected: str, power_guaranteed: bool | None = None
    ) -> Result:
        """Label the evidence, and put the verdict in words."""
        if math.isnan(evidence.pvalue):
            raise FloatingPointError(f"The {self.test} test gave no p-value; please report this.")
        pvalue = min(1.0, max(float(evidence.pvalue), SMALLEST_PVALUE))
        u, v, effect, adjusted = evidence.witnesses
        witnesses = {
            "u": label_column(data.labels, u),
            "v": label_column(data.labels, v),
            "effect": float_column(effect),
            "pvalue": float_column(np.clip(adjusted, SMALLEST_PVALUE, 1.0)),
        }
        names, statistics, own = zip(*evidence.components, strict=True)
        components = {
            "name": text_column(names),
            "statistic": float_column(statistics),
            "pvalue": float_column(np.clip(own, SMALLEST_PVALUE, 1.0)),
        }
        notes = [*evidence.notes, *data.info.get("notes", ()), *[_MISSING] * data.has_missing]
        if dropped := data.info.get("dropped_rows"):
            notes.append(f"{dropped:,} rows with missing cells were dropped.")
        passed = ("calibration", "effect", "effect_name", "n_resamples", "mc_error", "hypotheses", "details")
        return Result(
            test=self.test,
            method=self.method,
            conclusion=rejected if pvalue <= self.alpha else kept,
            pvalue=pvalue,
            alpha=self.alpha,
            statistic=float(evidence.components[0].statistic),
            n_samples=data.n_samples,
            n_spins=data.n_spins,
            power_guaranteed=power_guaranteed,
            seed=self.seed,
            witnesses=pa.table(witnesses),
            components=pa.table(components),
            notes=tuple(notes),
            **{name: getattr(evidence, name) for name in passed},
        )


def check_spins(data: Source, least: int, test: str) -> None:
    if data.n_spins < least:
        raise InputError(f"The {test} test needs at least {least} spins, but the data have {data.n_spins}.")
