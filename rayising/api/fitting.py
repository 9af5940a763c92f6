"""Fit a pairwise model, and ask whether any pairwise model fits."""

import math
from typing import Any

from rayising.api.data import as_source
from rayising.core.errors import InputError, check_choice, check_number
from rayising.core.result import Result
from rayising.core.seeds import resolve_seed
from rayising.fitting.estimators import L1, Estimator, Exact, MomentMatching, PseudoLikelihood
from rayising.fitting.fit import Fit
from rayising.fitting.procedure import checked_fit
from rayising.inference.fit_edges import network_edges
from rayising.inference.goodness_of_fit.run import run_fit_test
from rayising.inference.methods import find_method
from rayising.inference.prepare import prepare
from rayising.inference.question import Question


def fit(
    data: Any,
    *,
    method: str = "auto",
    prior: float | None = None,
    gamma: float | None = None,
    rule: str | None = None,
    seed: int = 0,
) -> Fit:
    """Fit an Ising model, and check that draws from it reproduce the data.

    Missing cells may depend on the observed ones (MAR). Strata share their couplings, and each has its own fields.

    Parameters
    ----------
    data
        Samples, an array, a data frame, or anything else that `as_samples` takes.
    method
        "auto" is maximum likelihood with a weak prior: "exact", a sum over all states, for up to 20 spins, and
        "moment-matching", by Monte Carlo, beyond that or with strata. "pseudo-likelihood" regresses each spin on all
        others, for up to 1,000. "l1" does so with an L1 penalty chosen by EBIC, as IsingFit does, and gives a sparse
        model. Giving `gamma` or `rule` chooses "l1".
    prior
        For maximum likelihood: the standard deviation of the normal prior on each coupling. It is 1 by default, and
        less where the rows are too few for that. `math.inf` gives the plain exact fit, where that is finite.
    gamma
        For "l1": EBIC's extra charge for an edge, 0.25 by default. 0 gives BIC.
    rule
        For "l1": keep an edge that both of its spins chose ("and", the default), or either of them ("or").
    seed
        The seed of all draws, in the fit and in its check.

    Returns
    -------
    Fit
        The model and its `check`. If a method that was chosen by name failed the check, `failure` says how.

    Raises
    ------
    InputError
        If the fit did not converge, or if "auto" found no model that reproduces the data.

    References
    ----------
    Ackley, Hinton and Sejnowski (1985), A learning algorithm for Boltzmann machines. Cognitive Science 9.
    van Borkulo et al. (2014), A new method for constructing networks from binary data. Scientific Reports 4.

    Examples
    --------
    >>> found = fit([[1, 1]] * 40 + [[0, 0]] * 40 + [[0, 1], [1, 0]] * 10)
    >>> found.method, round(float(found.model.couplings[0, 1]), 2), found.failure
    ('exact', 0.68, None)
    """
    find_method("fitting", method)
    if gamma is not None or rule is not None:
        if method not in ("auto", "l1"):
            raise InputError(f'gamma and rule belong to method="l1", not to {method!r}. Leave them out.')
        method = "l1"
    if prior is not None and method in ("l1", "pseudo-likelihood"):
        raise InputError(f"prior belongs to maximum likelihood, not to {method!r}. Leave it out.")
    if prior is not None and prior != math.inf:
        prior = check_number("prior", prior, 1e-6, 1e6, closed=True)
    gamma = check_number("gamma", 0.25 if gamma is None else gamma, 0, closed=True)
    rule = check_choice("rule", "and" if rule is None else rule, ("and", "or"))
    seed = resolve_seed(seed)
    estimators: dict[str, Estimator] = {
        estimator.name: estimator
        for estimator in (
            Exact(prior),
            MomentMatching(prior, find_edges=network_edges),
            PseudoLikelihood(),
            L1(gamma, rule),
        )
    }
    prepared = prepare(as_source(data), find_method("fitting", method), seed)
    return checked_fit(
        prepared.data,
        estimators.get(method),
        prior=prior,
        seed=seed,
        batches=prepared.batches,
        find_edges=network_edges,
    )


def fit_test(
    data: Any, *, method: str = "auto", alpha: float = 0.05, seed: int | None = None, resamples: int | None = None
) -> Result:
    """Test whether some pairwise model, with any fields and couplings, could have given the data.

    In a pairwise model each spin's log odds are linear in the other spins. The test regresses each spin on the others,
    and looks for what is left: a three-spin coupling, and a bend with the number of spins at +1, as a hidden common
    input gives. It takes 3 to 200 spins, missing cells (MAR), strata, and rows that depend on each other.

    Parameters
    ----------
    data
        Samples, an array, a data frame, or anything else that `as_samples` takes.
    method
        "auto" is the only one.
    alpha
        The level of the test.
    seed
        The seed for splitting the rows in halves, and for drawing missing cells. By default a fresh one.
    resamples
        Taken as by every test. This one resamples nothing.

    Returns
    -------
    Result
        The verdict. Its `notes` name what fails, and `triplets` lists the ten triplets that fit worst. With fewer than
        4 effective rows for each spin and stratum, p is 1.

    References
    ----------
    Firth (1993), Bias reduction of maximum likelihood estimates. Biometrika 80.

    Examples
    --------
    >>> import rayising as ri
    >>> parity = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]] * 25
    >>> fit_test(ri.as_samples(parity, rows="independent"), seed=0).conclusion
    'a pairwise model is not enough'
    """
    question = Question.checked("fit", method, alpha, seed, resamples)
    prepared = prepare(as_source(data), question.method, question.seed)
    return run_fit_test(question, prepared)
