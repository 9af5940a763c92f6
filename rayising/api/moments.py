"""Means, pair moments and correlations."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import pyarrow as pa

from rayising.api.data import as_source
from rayising.core.model import IsingModel
from rayising.inference.correlations import strongest_correlations
from rayising.inference.methods import find_method
from rayising.inference.moments import model_moments, sample_moments
from rayising.inference.prepare import prepare
from rayising.scan.strongest import check_pairs_fit

_MODEL_DRAWS = 2**15


def correlations(data: Any, *, top: int | None = None, above: float | None = None) -> pa.Table:
    """Pearson correlations of the pairs of spins, largest in absolute value first.

    A pair uses the rows where both spins are observed, and is left out if one of them is constant there.
    With strata, each spin is centred within its stratum, which gives the correlation given the stratum.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    top
        Keep this many pairs.
    above
        Keep the pairs whose correlation is above this in absolute value. With neither option, all pairs are given.

    Returns
    -------
    pyarrow.Table
        The columns u, v and correlation.

    Examples
    --------
    >>> correlations([[0, 0, 1], [1, 1, 1], [0, 0, 0], [1, 1, 0]], top=1).to_pylist()
    [{'u': 0, 'v': 1, 'correlation': 1.0}]
    """
    return strongest_correlations(prepare(as_source(data), find_method("correlations")).data, top, above)


def moments(data: Any, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.Table:
    """Means and pair moments of samples or of a model.

    A model's moments are exact where they can be, and otherwise estimated from 32,768 draws with seed 0. For a smaller
    error, pass a longer `stream` of the model.

    Parameters
    ----------
    data
        Samples, a stream, any array or data frame of binary columns, or an `IsingModel`.
    pairs
        The pairs of labels that are wanted. By default, all.

    Returns
    -------
    pyarrow.Table
        The columns u, v, moment, error and n_samples. A row with a null v is the mean of spin u; the others are the
        means of x_u x_v. `error` is a standard error, and it and `n_samples` are 0 for an exact moment. With strata,
        each has rows of its own, and a first column, `stratum`, names it.

    Examples
    --------
    >>> moments([[0, 0], [1, 1], [1, 1], [1, 0]])["moment"].to_pylist()
    [0.5, 0.0, 0.5]
    """
    source = data if isinstance(data, IsingModel) else as_source(data)
    if pairs is None:
        n_strata = 1 if isinstance(source, IsingModel) else source.design.n_strata
        advice = "Name some with pairs=, or read them in batches with iter_moments."
        check_pairs_fit(n_strata * math.comb(source.n_spins, 2), advice)
    return iter_moments(source, pairs).read_all()


def iter_moments(data: Any, pairs: Iterable[tuple[Any, Any]] | None = None) -> pa.RecordBatchReader:
    """The rows of `moments`, in batches as they are ready. Read them inside the `cluster` block, if any.

    Parameters
    ----------
    data
        Samples, a stream, any array or data frame of binary columns, or an `IsingModel`.
    pairs
        The pairs of labels that are wanted. By default, all.

    Returns
    -------
    pyarrow.RecordBatchReader
        The means first, and then the pairs, one tile at a time.

    Examples
    --------
    >>> [len(batch) for batch in iter_moments([[0, 0, 1], [1, 1, 0]])]
    [3, 3]
    """
    if isinstance(data, IsingModel):
        from rayising.api.sampling import stream

        return model_moments(data, pairs, partial(stream, data, _MODEL_DRAWS, seed=0))
    return sample_moments(prepare(as_source(data), find_method("moments")), pairs)
