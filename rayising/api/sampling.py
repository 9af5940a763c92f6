"""Drawing from a model, and its summaries."""

from typing import Any

from rayising.api.data import as_source, check_model
from rayising.core.errors import check_choice, check_count, check_number
from rayising.core.estimated import Estimated
from rayising.core.labels import match
from rayising.core.model import IsingModel
from rayising.core.seeds import derive, resolve_seed
from rayising.data.limits import check_fits, check_rows
from rayising.data.loading import load
from rayising.data.samples import Samples
from rayising.sampling.choose import BUDGET, CHAINS, METHODS, checked_sampler, unchecked_sampler
from rayising.sampling.exact import exact_divergence
from rayising.sampling.likelihood import estimate_entropy, estimate_log_likelihood, estimate_log_partition
from rayising.sampling.stream import Stream


def stream(
    model: IsingModel,
    n_samples: int | None = None,
    *,
    seed: int | None = None,
    method: str = "auto",
    sweeps: int | None = None,
    budget: float = BUDGET,
) -> Stream:
    """The rows of `sample`, drawn by the workers block by block as they are read.

    Parameters
    ----------
    model
        The model to draw from.
    n_samples
        The number of rows. If it is left open, a test's `epsilon=` sets it.
    seed, method, sweeps, budget
        As in `sample`. One seed gives the same rows in both.

    Returns
    -------
    Stream
        Data that every test takes. It holds a sampler and a seed, but no rows.

    Raises
    ------
    MixingError
        If no allowed method can vouch for its draws.

    Examples
    --------
    >>> stream(IsingModel([[0, 0.5], [0.5, 0]]), 10**9, seed=0)
    Stream(1,000,000,000 rows x 2 spins)
    """
    check_model(model)
    length = None if n_samples is None else check_rows(check_count("n_samples", n_samples))
    seed, budget = resolve_seed(seed), check_number("budget", budget, 0)
    check_choice("method", method, METHODS)
    if sweeps is None:
        sampler, info = checked_sampler(model, method, budget)
    else:
        chain = check_choice("With sweeps=, method", "glauber" if method == "auto" else method, CHAINS)
        sampler, info = unchecked_sampler(model, chain, check_count("sweeps", sweeps))
    return Stream(sampler, derive(seed, "sample"), model.labels, length, info | {"seed": seed})


def sample(
    model: IsingModel,
    n_samples: int,
    *,
    seed: int | None = None,
    method: str = "auto",
    sweeps: int | None = None,
    budget: float = BUDGET,
) -> Samples:
    """Independent draws from the model. Their `info` records the method and its guarantee.

    Parameters
    ----------
    model
        The model to draw from.
    n_samples
        The number of rows.
    seed
        Fixes the rows, whatever the workers. By default it is fresh, and recorded in `info`.
    method
        "auto" chooses for each component. "exact" allows "elimination" and "cftp" (coupling from the past);
        "glauber" is certified by Dobrushin's condition; "diagnosed" allows "swendsen-wang" and "tempering".
    sweeps
        Run Glauber, or the chain that `method` names, for exactly this many sweeps a row, unchecked.
    budget
        The work that each diagnosed method may spend on trial runs, in nominal seconds of one core.

    Returns
    -------
    Samples
        The rows, with the model's labels. `info["guarantee"]` is "exact", "certified", "diagnosed" or "unchecked".

    Raises
    ------
    MixingError
        If no allowed method can vouch for its draws.

    Examples
    --------
    >>> x = sample(IsingModel([[0, 0.5], [0.5, 0]]), 1000, seed=0)
    >>> x, x.info["guarantee"]
    (Samples(1,000 rows x 2 spins), 'exact')
    """
    check_model(model)
    check_fits(check_count("n_samples", n_samples), model.n_spins, "Use fewer, or a stream.")
    return load(stream(model, n_samples, seed=seed, method=method, sweeps=sweeps, budget=budget))


def log_partition(model: IsingModel, *, seed: int = 0, budget: float = BUDGET) -> Estimated:
    """The natural logarithm of the normalising constant Z.

    It is exact where variable elimination reaches. Beyond that it comes from annealing in both directions.

    Parameters
    ----------
    model
        Any model.
    seed
        The seed of the estimate, where one is needed.
    budget
        The work that the sampler's trials, and then the annealing, may each take, in nominal seconds of one core.

    Returns
    -------
    float
        log Z. Its `error` is the Monte Carlo standard error, and is 0 if it is exact.

    Raises
    ------
    MixingError
        If the model cannot be drawn from, or annealing towards it and back from it disagree.

    References
    ----------
    .. [1] R. M. Neal, "Annealed importance sampling", Statistics and Computing 11, 2001.
    .. [2] C. H. Bennett, "Efficient estimation of free energy differences from Monte Carlo data", Journal of
       Computational Physics 22, 1976.

    Examples
    --------
    >>> found = log_partition(IsingModel([[0, 0], [0, 0]]))
    >>> round(found, 6), found.error  # log 4
    (1.386294, 0.0)
    """
    check_model(model)
    return estimate_log_partition(model, resolve_seed(seed), check_number("budget", budget, 0))


def entropy(model: IsingModel, *, seed: int = 0, budget: float = BUDGET) -> Estimated:
    """The entropy of a model: its `log_partition` plus its mean energy.

    Parameters
    ----------
    model
        Any model.
    seed
        The seed of the estimate, where one is needed.
    budget
        The work that the sampler's trials, and then the annealing, may each take, in nominal seconds of one core.

    Returns
    -------
    float
        The entropy in nats. Its `error` is the Monte Carlo standard error, and is 0 if it is exact.

    Raises
    ------
    MixingError
        If the model cannot be drawn from, or annealing towards it and back from it disagree.

    Examples
    --------
    >>> round(entropy(IsingModel([[0, 10], [10, 0]])), 4)  # log 2
    0.6931
    """
    check_model(model)
    return estimate_entropy(model, resolve_seed(seed), check_number("budget", budget, 0))


def log_likelihood(model: IsingModel, data: Any, *, seed: int = 0, budget: float = BUDGET) -> Estimated:
    """The mean log probability that a model gives a row of the data. Missing cells are summed out.

    Parameters
    ----------
    model
        Any model.
    data
        Samples, an array, a data frame, or anything else that `as_samples` takes. Spins are matched by label.
    seed
        The seed of the estimate, where one is needed.
    budget
        The work that the sampler's trials, and then the annealing, may each take, in nominal seconds of one core.

    Returns
    -------
    float
        Nats per row. Its `error` is the Monte Carlo standard error, and is 0 if it is exact.

    Raises
    ------
    MixingError
        If the model cannot be drawn from, or annealing towards it and back from it disagree.

    Examples
    --------
    >>> round(log_likelihood(IsingModel([[0, 0], [0, 0]]), [[0, 1], [1, None]]), 4)  # -(log 4 + log 2) / 2
    -1.0397
    """
    check_model(model)
    source = as_source(data)
    order = match(model.labels, source.labels, "the model", "the data")
    return estimate_log_likelihood(model, source, order, resolve_seed(seed), check_number("budget", budget, 0))


def symmetric_kl(p: IsingModel, q: IsingModel) -> float:
    """The symmetric Kullback-Leibler divergence of two models, KL(p, q) + KL(q, p), exactly.

    It is the sum over parameters of their difference times that of their moments, so it needs no partition function.

    Parameters
    ----------
    p, q
        Models of the same spins, which are matched by label.

    Returns
    -------
    float
        The divergence in nats.

    Raises
    ------
    InputError
        If a model is too large for its moments to be computed exactly.

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018.

    Examples
    --------
    >>> round(symmetric_kl(IsingModel([[0, 1], [1, 0]]), IsingModel([[0, 0], [0, 0]])), 6)  # tanh(1)
    0.761594
    """
    check_model(p)
    check_model(q)
    theirs = match(p.labels, q.labels, "p", "q")
    return exact_divergence(p, q, theirs)
