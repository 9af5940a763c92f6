"""Monte Carlo power studies: how often a test rejects, and the samples that it needs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from scipy.special import betaincinv

from rayising.api.sampling import stream
from rayising.core.errors import InputError, MixingError, Refusal, check_count, check_number
from rayising.core.model import IsingModel
from rayising.core.result import Result
from rayising.core.seeds import derive, resolve_seed
from rayising.data.rereadable import make_rereadable
from rayising.engine.run import each

Test: TypeAlias = Callable[..., Result]
Truth: TypeAlias = IsingModel | Callable[..., Any]

SCHEMA = pa.schema(
    {
        **dict.fromkeys(("n_samples", "replicates", "rejections", "refusals"), pa.int64()),
        **dict.fromkeys(("power", "low", "high", "alpha"), pa.float64()),
        "seed": pa.int64(),
        "pvalues": pa.list_(pa.float64()),
    }
)
_RESOLUTION = 1.1


@dataclass(frozen=True)
class _Study:
    test: Test
    truth: Truth
    replicates: int
    alpha: float
    seed: int
    options: dict[str, Any]

    @classmethod
    def checked(
        cls, test: Test, truth: Truth, replicates: int, alpha: float, seed: int | None, options: dict[str, Any]
    ) -> Self:
        if not callable(test) or not (isinstance(truth, IsingModel) or callable(truth)):
            raise InputError("A power study takes a test, such as independence_test, and then a model to draw from.")
        checked = check_count("replicates", replicates), check_number("alpha", alpha, 0, 1), resolve_seed(seed)
        return cls(test, truth, *checked, options)

    def replicate(self, n_samples: int, index: int) -> float:
        """One data set's p-value, or NaN if the test or the sampler refused."""
        key = derive(self.seed, "replicate", n_samples, index)
        try:
            if isinstance(self.truth, IsingModel):
                data = make_rereadable(stream(self.truth, n_samples, seed=key))
            else:
                data = self.truth(n_samples, seed=key)
            return self.test(data, alpha=self.alpha, seed=key, **self.options).pvalue
        except (Refusal, MixingError):
            return math.nan

    def row(self, n_samples: int) -> pa.RecordBatch:
        total = self.replicates
        pvalues = np.array(list(each(partial(self.replicate, n_samples), total, f"replicates of {n_samples:,}")))
        hits = int((pvalues <= self.alpha).sum())
        low = betaincinv(hits, total - hits + 1, 0.025) if hits else 0.0
        high = betaincinv(hits + 1, total - hits, 0.975) if hits < total else 1.0
        listed = [None if math.isnan(pvalue) else pvalue for pvalue in pvalues.tolist()]
        values = n_samples, total, hits, listed.count(None), hits / total, low, high, self.alpha, self.seed, listed
        return pa.record_batch([[value] for value in values], SCHEMA)


def iter_power(
    test: Test,
    truth: Truth,
    /,
    *,
    n_samples: int | Iterable[int],
    replicates: int = 1000,
    alpha: float = 0.05,
    seed: int | None = None,
    **options: Any,
) -> pa.RecordBatchReader:
    """The rows of `power`, each as soon as it is ready. Read it inside the `cluster` block, if any.

    Parameters
    ----------
    test, truth, n_samples
        As in `power`.
    replicates
        The number of data sets drawn at each size.
    alpha
        The level of the test.
    seed
        Fixes every replicate. By default it is fresh, and recorded in each row.
    **options
        The test's own, such as `method=` or `model=`.

    Returns
    -------
    pyarrow.RecordBatchReader
        One batch of one row for each sample size. A size is simulated when its batch is read.

    Examples
    --------
    >>> import rayising as ri
    >>> rows = iter_power(ri.independence_test, ri.models.chain(4, 1.0), n_samples=[100, 200], replicates=5, seed=0)
    >>> rows.read_next_batch()["power"].to_pylist()
    [1.0]
    """
    study = _Study.checked(test, truth, replicates, alpha, seed, options)
    sizes = [check_count("n_samples", k) for k in (n_samples if isinstance(n_samples, Iterable) else [n_samples])]
    return pa.RecordBatchReader.from_batches(SCHEMA, map(study.row, sizes))


def power(test: Test, truth: Truth, /, *, n_samples: int | Iterable[int], **options: Any) -> pa.Table:
    """How often a test rejects, by simulation on the current workers.

    Parameters
    ----------
    test
        A function such as `independence_test`. It is called with the data, `alpha`, `seed` and the other options.
    truth
        The model to draw from, or a function `(n_samples, seed=)` that returns data.
    n_samples
        One sample size or several.
    **options
        `replicates=1000`, `alpha=0.05`, `seed=None`, and the test's own, such as `method=` or `model=`.

    Returns
    -------
    pyarrow.Table
        One row for each sample size. `power` is rejections / replicates, `low` and `high` are its 95% Clopper-Pearson
        interval, and `pvalues` lists the replicates' p-values, with null for a refusal.

    Examples
    --------
    >>> import rayising as ri
    >>> power(ri.independence_test, ri.models.chain(4, 1.0), n_samples=200, replicates=20)["power"].to_pylist()
    [1.0]
    """
    return iter_power(test, truth, n_samples=n_samples, **options).read_all()


def required_samples(
    test: Test,
    truth: Truth,
    /,
    *,
    power: float = 0.8,
    start: int = 64,
    limit: int = 10**6,
    replicates: int = 400,
    alpha: float = 0.05,
    seed: int | None = None,
    **options: Any,
) -> pa.Table:
    """Search by simulation for the sample size at which a test reaches a power, to within 10%.

    The size is doubled or halved until the power is bracketed, and the bracket is then bisected.

    Parameters
    ----------
    test, truth
        As in `power`.
    power
        The share of replicates that must reject.
    start, limit
        The first sample size to try, and the largest.
    replicates
        The number of data sets drawn at each size.
    alpha
        The level of the test.
    seed
        Fixes every replicate. By default it is fresh, and recorded in each row.
    **options
        The test's own, such as `method=` or `model=`.

    Returns
    -------
    pyarrow.Table
        The rows of `power` for every size tried, in rising order. The column `found` marks the answer; no row has it if
        `limit` samples were not enough.

    Examples
    --------
    >>> import rayising as ri
    >>> model = ri.models.chain(4, 0.5)
    >>> table = required_samples(ri.independence_test, model, method="localization", replicates=20, seed=0)
    >>> [found] = table.filter(table["found"]).to_pylist()
    >>> found["power"] >= 0.8
    True
    """
    study = _Study.checked(test, truth, replicates, alpha, seed, options)
    wanted, limit = check_number("power", power, 0, 1), check_count("limit", limit, 2)
    rows: dict[int, pa.RecordBatch] = {}
    short, enough, k = 0, 0, min(check_count("start", start, 2), limit)
    while k not in rows and not 0 < enough <= short * _RESOLUTION:
        rows[k] = study.row(k)
        short, enough = (short, k) if rows[k]["power"][0].as_py() >= wanted else (k, enough)
        k = round(math.sqrt(short * enough)) if short and enough else min(2 * k, limit) if short else max(k // 2, 2)
    table = pa.Table.from_batches([rows[k] for k in sorted(rows)])
    return table.append_column("found", [[k == enough for k in sorted(rows)]])
