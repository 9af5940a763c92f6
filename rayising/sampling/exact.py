"""Exact moments, log Z and divergences, for models that variable elimination reaches."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from rayising.arrays import Floats, Integers
from rayising.core.errors import InputError
from rayising.core.model import IsingModel
from rayising.kernels.elimination.tables import marginals, pair_moments
from rayising.sampling.elimination import Elimination, out_of_reach, plan_elimination
from rayising.sampling.structure import cached, clip_fields

LOG_PARTITION_ENTRIES = 2**31
MOMENT_ENTRIES = 2**26
_MAX_ENTRIES_VISITED = 2**32
_VISITS_PER_PAIR = 128


class _Marginals(NamedTuple):
    tables: tuple[Integers, Integers, Integers, Floats, int]
    joint: Floats
    means: Floats
    places: Integers


def _whole(model: IsingModel, budget: int) -> Elimination | None:
    plan = plan_elimination(clip_fields(model), budget)
    return plan if plan is not None and len(plan.order) == model.n_spins else None


def exact_log_partition(model: IsingModel) -> float | None:
    """The natural logarithm of Z, or None if the model is out of reach."""

    def work() -> float | None:
        if (plan := _whole(model, LOG_PARTITION_ENTRIES)) is None:
            return None
        return plan.log_partition() + float(abs(model.fields[plan.order] - plan.fields).sum())

    return cached(model, "log partition", work)


def _marginals(model: IsingModel) -> _Marginals | None:
    if (plan := _whole(model, MOMENT_ENTRIES)) is None:
        return None
    tables = (*plan.layout, plan.probabilities(), plan.largest)
    return _Marginals(tables, *marginals(*tables), np.argsort(plan.order))


def exact_moments(model: IsingModel, u: Integers, v: Integers) -> Floats | None:
    """E[x_u x_v] by position, or E[x_u] where v is -1. None if they are out of reach."""
    if (known := cached(model, "marginals", lambda: _marginals(model))) is None:
        return None
    a, b = known.places[u], np.where(v < 0, -1, known.places[v])
    moments = np.where(a == b, 1.0, known.means[a] * np.append(known.means, 1.0)[b])
    pairs = np.flatnonzero((b >= 0) & (a != b))
    if len(pairs) and len(known.tables[1]):
        first, second = np.minimum(a, b)[pairs], np.maximum(a, b)[pairs]
        rising = np.argsort(first * model.n_spins + second)
        pairs, budget = pairs[rising], _MAX_ENTRIES_VISITED + _VISITS_PER_PAIR * len(pairs)
        task, found = (*known.tables, known.joint, first[rising], second[rising], budget), moments[pairs]
        if not pair_moments(*task, np.empty(0)):
            return None
        pair_moments(*task, found)
        moments[pairs] = found
    return np.clip(moments, -1, 1)


def exact_divergence(p: IsingModel, q: IsingModel, theirs: Integers) -> float:
    """The symmetric KL divergence, where spin u of p is spin `theirs[u]` of q."""
    couplings, fields = sp.triu(p.couplings - q.couplings[theirs][:, theirs]).tocoo(), p.fields - q.fields[theirs]
    spins = np.flatnonzero(fields)
    u, v = np.hstack([couplings.coords, [spins, np.full(len(spins), -1)]]).astype(np.int64)
    if not len(u):
        return 0.0
    deviations = np.zeros(len(u))
    for name, model, sign, places in (("p", p, 1, np.arange(p.n_spins)), ("q", q, -1, theirs)):
        if (found := exact_moments(model, places[u], np.append(places, -1)[v])) is None:
            raise InputError(
                f"The divergence needs exact moments, and for {name} {out_of_reach(MOMENT_ENTRIES)}. "
                "moments(model, pairs) estimates them, with errors."
            )
        deviations += sign * found
    return max(0.0, float((np.append(couplings.data, fields[spins]) * deviations).sum()))
