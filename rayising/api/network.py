"""Which pairs are coupled, and which are merely associated."""

from typing import Any

import numpy as np
import pyarrow as pa

from rayising.api.data import as_source
from rayising.arrays import Floats
from rayising.core.errors import InputError, check_choice, check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import resolve_seed
from rayising.data.source import Source
from rayising.data.views import take_rows
from rayising.inference.associations.run import run_associations
from rayising.inference.methods import find_method
from rayising.inference.network.covariates import covariate_matrices
from rayising.inference.network.result import ORIGINS, Network
from rayising.inference.network.run import Side, run_network
from rayising.inference.prepare import prepare
from rayising.stats.multiplicity import ERROR_RATES


def network(
    data: Any,
    *,
    against: Any = None,
    alpha: float = 0.05,
    error: str = "fdr",
    covariates: Any = None,
    form: str = "spin",
    seed: int | None = 0,
) -> Network:
    """Find the pairs that are coupled given all other spins, each with an interval and a p-value.

    Each spin is regressed on all others where its rows allow, and otherwise on neighbours that are selected for it.
    Each stratum has fields of its own, and each regression uses the rows in which its spins are observed.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    against
        An `IsingModel`, or a second group of rows. The edges are then the couplings that differ, and their values are
        the data's less the other side's. Two groups that share `subjects` are compared as pairs.
    alpha
        The error rate to hold. Intervals cover with probability 1 - alpha.
    error
        "fdr" bounds the expected share of false edges among those found. "fwer" bounds the probability of any.
    covariates
        An array or a data frame with one row a sample, on which every field may depend linearly. Text is taken as
        categories. Rows with a missing value are left out. For two groups, give a tuple with one for each.
    form
        "spin" gives couplings and fields. "0/1" gives log odds ratios, which are 4 times the couplings, and thresholds.
    seed
        It serves the communities and the check of the rows' order. The estimates do not depend on it.

    Returns
    -------
    Network
        Its `edges`, `pairs()` and `nodes` are Arrow tables.

    References
    ----------
    Belloni, Chernozhukov and Wei (2016), Post-selection inference for generalized linear models with many controls.
    van Borkulo et al. (2023), Comparing network structures on three aspects: a permutation test.

    Examples
    --------
    >>> import rayising as ri
    >>> chain = ri.IsingModel.from_edges(3, [0, 1], [1, 2], [0.8, 0.5], labels="abc")
    >>> net = network(ri.sample(chain, 2000, seed=0))
    >>> [(edge["u"], edge["v"], round(edge["coupling"], 1)) for edge in net.edges.to_pylist()]
    [('a', 'b', 0.8), ('b', 'c', 0.5)]
    """
    alpha = check_number("alpha", alpha, 0, 1)
    check_choice("error", error, ERROR_RATES)
    check_choice("form", form, ORIGINS)
    seed = resolve_seed(seed)
    two_groups = against is not None and not isinstance(against, IsingModel)
    sources = [as_source(data), as_source(against)] if two_groups else [as_source(data)]
    if covariates is None:
        sides = [Side(prepare(source, find_method("network"), seed)) for source in sources]
    elif two_groups and not (isinstance(covariates, tuple) and len(covariates) == 2):
        raise InputError("With two groups, covariates must be a tuple that holds each group's: (first, second).")
    else:
        matrices = covariate_matrices(covariates if two_groups else (covariates,), [one.n_samples for one in sources])
        sides = [_adjusted(source, matrix, seed) for source, matrix in zip(sources, matrices, strict=True)]
    return run_network(sides[0], sides[1] if two_groups else against, alpha=alpha, error=error, form=form, seed=seed)


def _adjusted(source: Source, covariates: Floats, seed: int) -> Side:
    """The rows that have all their covariates."""
    kept = np.flatnonzero(~np.isnan(covariates).any(axis=1))
    n_dropped = source.n_samples - len(kept)
    prepared = prepare(take_rows(source, kept) if n_dropped else source, find_method("network"), seed)
    return Side(prepared, covariates[kept], n_dropped)


def associations(data: Any, *, alpha: float = 0.05, error: str = "fdr", seed: int | None = 0) -> pa.Table:
    """List every pair of spins that is dependent, without regard to the other spins.

    The test is Fisher's, or with strata Cochran, Mantel and Haenszel's with a saddlepoint tail. A pair uses the rows in
    which both spins are observed. Pairs that are too rare to reach a level are not counted among the tests at it.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    alpha
        The error rate to hold.
    error
        "fdr" bounds the expected share of independent pairs in the list. "fwer" bounds the probability of any.
    seed
        It serves the check of the rows' order.

    Returns
    -------
    pyarrow.Table
        (u, v, both, only_u, only_v, neither, correlation, odds_ratio, pvalue, adjusted), clearest first. The four
        counts are of rows by which spins are +1. With strata the counts are totals, while the correlation and the odds
        ratio (Mantel and Haenszel's) are within strata. The schema's metadata holds `n_pairs`, and `notes`, one a line.

    References
    ----------
    Tarone (1990), A modified Bonferroni method for discrete data.

    Examples
    --------
    >>> rows = [[1, 1, 0], [1, 1, 1], [0, 0, 0], [0, 0, 1]] * 10 + [[1, 0, 0], [0, 1, 1]] * 2
    >>> import rayising as ri
    >>> associations(ri.as_samples(rows, rows="independent")).select(["u", "v", "both", "only_u"]).to_pylist()
    [{'u': 0, 'v': 1, 'both': 20, 'only_u': 2}]
    """
    return _associations(data, alpha, error, seed, whole=True).read_all()


def iter_associations(
    data: Any, *, alpha: float = 0.05, error: str = "fdr", seed: int | None = 0
) -> pa.RecordBatchReader:
    """Give the rows of `associations` in batches, for a list that is too long to hold.

    Parameters
    ----------
    data, alpha, error, seed
        As for `associations`.

    Returns
    -------
    pyarrow.RecordBatchReader
        Read it inside the `cluster` block, if any.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.sample(ri.models.matching(6, 1.0), 500, seed=0)
    >>> sum(len(batch) for batch in iter_associations(x, error="fwer"))
    3
    """
    return _associations(data, alpha, error, seed, whole=False)


def _associations(data: Any, alpha: float, error: str, seed: int | None, *, whole: bool) -> pa.RecordBatchReader:
    alpha = check_number("alpha", alpha, 0, 1)
    check_choice("error", error, ERROR_RATES)
    prepared = prepare(as_source(data), find_method("associations"), resolve_seed(seed))
    return run_associations(prepared, alpha, error, whole=whole)
