"""An exact p-value for several statistics at once, from resamples that are exchangeable with the data.

A pilot of resamples puts the statistics on one scale, and the score is the largest of them. Further ones are
compared with the data on that one score, stopping early as in Besag and Clifford (1991).
"""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from rayising.arrays import Array, Floats
from rayising.core.errors import InputError
from rayising.engine.run import each
from rayising.stats.evidence import Component, Evidence

Resamples: TypeAlias = Callable[[range], Floats]
"""The statistics of the resamples with these numbers, one row each, large under doubt. It must pickle."""

PILOT = 128
HITS = 25
"""Resampling stops once this many resamples have scored as high as the data."""
MAX_RESAMPLES = 10**7
_TIE = 1e-9
_UNIT_NANOSECONDS = 2e6
_DEAR_NANOSECONDS = 2e7
"""Past this cost a resample, the pilot is cut short. That loses a little power, and no level."""


def n_draws(alpha: float, resamples: int | None = None) -> int:
    """The most resamples to compare with: `resamples`, or enough to go well below alpha."""
    draws = max(999, math.ceil(5 / alpha) - 1) if resamples is None else resamples
    if alpha * (draws + 1) < 1:
        raise InputError(
            f"{draws:,} resamples cannot give a p-value of {alpha:g}. Use {math.ceil(1 / alpha):,} or more."
        )
    return draws


def check_draws(draws: int) -> None:
    """A route that ends in resampling calls this before its pass over the data."""
    if draws > MAX_RESAMPLES:
        raise InputError(f"This needs {draws:,} resamples, past the limit of {MAX_RESAMPLES:,}. Use a larger alpha.")


@dataclass(frozen=True)
class Resampled:
    names: Sequence[str]
    observed: Floats
    null: Floats
    """Every resample drawn, the pilot included."""
    scores: Floats
    pvalue: float
    n_compared: int

    def tail(self, name: str, values: Array) -> Floats:
        """The p-value of each value under one statistic's resamples. For a maximum, that is family-wise."""
        null = np.sort(self.null[:, self.names.index(name)])
        return (1 + len(null) - np.searchsorted(null, _less_ties(values))) / (1 + len(null))

    def evidence(self, **grounds: Any) -> Evidence:
        components = [
            Component(self.names[i], float(self.observed[i]), float(self.tail(self.names[i], self.observed[i])))
            for i in np.argsort(-self.scores, kind="stable")
        ]
        error = math.sqrt(self.pvalue * (1 - self.pvalue) / self.n_compared)
        found: dict[str, Any] = {
            "pvalue": self.pvalue,
            "calibration": "exact",
            "route": "resampling",
            "null": dict(zip(self.names, self.null.T, strict=True)),
            "n_resamples": len(self.null),
            "mc_error": error,
            "floor_factor": 1.0 if self.pvalue == 1 / (self.n_compared + 1) else math.inf,
        }
        return Evidence(components=components, **(found | grounds))


def resample(
    names: Sequence[str], observed: Floats, resamples: Resamples, *, draws: int, nanoseconds: float
) -> Resampled:
    """Compare the data with up to `draws` resamples. `nanoseconds`, the rough cost of one, sizes the units."""
    check_draws(draws)
    pilot = PILOT if nanoseconds < _DEAR_NANOSECONDS else PILOT // 4
    if len(names) == 1:
        pilot = 0
    batch = 1 << min(6, max(0, int(math.log2(_UNIT_NANOSECONDS / max(nanoseconds, 1)))))
    starts = range(0, pilot + draws, batch)
    seen: list[Floats] = []
    centre = np.zeros(len(names))
    scale = np.ones(len(names))
    hits = compared = 0
    with closing(each(partial(_batch, resamples, starts), len(starts), "resamples", most=8)) as batches:
        for start, null in zip(starts, batches, strict=True):
            if np.isnan(null).any() or np.isnan(observed).any():
                raise FloatingPointError(f"One of the statistics {names} is NaN.")
            seen.append(null)
            if start + batch == pilot:
                centre, scale = _tail_scale(np.concatenate(seen))
            if start < pilot:
                continue
            bar = ((_less_ties(observed) - centre) / scale).max()
            running = hits + np.cumsum(((null - centre) / scale).max(axis=1) >= bar)
            used = min(len(null), int(np.searchsorted(running, HITS)) + 1)
            hits = int(running[used - 1])
            compared = compared + used
            if hits == HITS:
                break
    pvalue = hits / compared if hits == HITS else (hits + 1) / (compared + 1)
    null = np.concatenate(seen)[: pilot + compared]
    return Resampled(list(names), observed, null, (observed - centre) / scale, pvalue, compared)


def _batch(resamples: Resamples, starts: range, index: int) -> Floats:
    return resamples(range(starts[index], min(starts[index] + starts.step, starts.stop)))


def _less_ties(values: Array) -> Floats:
    return np.asarray(values - _TIE * (1 + np.minimum(abs(values), 1e300)))


def _tail_scale(pilot: Floats) -> tuple[Floats, Floats]:
    """Fit an exponential to each statistic's top third, so that (value - centre) / scale is about -log p."""
    top = np.sort(pilot, axis=0)[-len(pilot) // 3 :]
    # A statistic with few values may show no spread at the top; its whole spread then stands in.
    spread = np.maximum(top[1:].mean(axis=0) - top[0], 0.4 * pilot.std(axis=0))
    return top[0], np.maximum(spread, 1e3 * _TIE * (1 + abs(top[0])))
