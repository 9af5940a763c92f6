"""Monte Carlo power studies."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.api.sampling import sample
from rayising.engine.run import each
from rayising.errors import Refusal
from rayising.values.keys import derive, resolve_seed
from rayising.values.model import IsingModel
from rayising.values.result import Result


def _replicate(
    test: Callable[..., Result], model: Any, k: int, seed: int, options: dict[str, Any], index: int
) -> float:
    key = derive(seed, "replicate", k, index)
    data = sample(model, k, seed=key) if isinstance(model, IsingModel) else model(k, seed=key)
    try:
        return test(data, seed=key, **options).pvalue
    except Refusal:
        return np.nan


def power(
    test: Callable[..., Result],
    model: IsingModel | Callable[..., Any],
    *,
    n_samples: int | Sequence[int],
    replicates: int = 1000,
    alpha: float = 0.05,
    seed: int | None = None,
    **options: Any,
) -> pa.Table:
    """How often `test(data, **options)` rejects on draws from `model`, or from `model(n_samples, seed=...)`."""
    seed, rows = resolve_seed(seed), []
    for k in np.atleast_1d(n_samples).tolist():
        unit = partial(_replicate, test, model, k, seed, options | {"alpha": alpha})
        pvalues = np.array(list(each(unit, replicates, "replicates")))
        rejections, refusals = int((pvalues <= alpha).sum()), int(np.isnan(pvalues).sum())
        counts = {"n_samples": k, "replicates": replicates, "rejections": rejections, "refusals": refusals}
        rows.append(counts | {"power": rejections / replicates, "pvalues": pa.array(pvalues, from_pandas=True)})
    return pa.Table.from_pylist(rows)
