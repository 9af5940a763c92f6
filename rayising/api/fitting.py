"""Fit a pairwise model, and ask whether any pairwise model fits."""

from functools import partial
from typing import Any

from rayising.api.data import as_source
from rayising.core.errors import InputError, check_choice, check_number
from rayising.core.result import Result
from rayising.data.loading import load
from rayising.fitting import exact, nodewise
from rayising.fitting.columns import Columns
from rayising.fitting.estimate import why_ridged
from rayising.fitting.fit import Fit
from rayising.fitting.provenance import FITTED_TO, fingerprint
from rayising.inference.goodness_of_fit import bootstrap
from rayising.inference.methods import find_method
from rayising.inference.prepare import prepare
from rayising.inference.question import Question
from rayising.stats.monte_carlo import n_draws

_MOST_SPINS = {"exact": exact.MAX_EXACT_SPINS, "pseudo-likelihood": nodewise.MAX_PLAIN_SPINS}


def fit(data: Any, *, method: str = "auto", gamma: float | None = None, rule: str | None = None) -> Fit:
    """Fit an Ising model to the complete rows of the data.

    Parameters
    ----------
    method
        "exact" is maximum likelihood, for up to 20 spins. "pseudo-likelihood" regresses each spin on all others,
        for up to 1,000. "l1" does so with an L1 penalty chosen by EBIC, as IsingFit does, and gives a sparse model.
        "auto" is "exact" where that is possible and neither option below is given, and "l1" otherwise.
    gamma
        For "l1": EBIC's extra charge for an edge, 0.25 by default. 0 gives BIC.
    rule
        For "l1": keep an edge that both of its spins chose ("and", the default), or either of them ("or").

    Examples
    --------
    >>> found = fit([[1, 1]] * 40 + [[0, 0]] * 40 + [[0, 1], [1, 0]] * 10)
    >>> found.method, round(float(found.model.couplings[0, 1]), 3)
    ('exact', 0.693)
    """
    declared = find_method("fitting", method)
    tuned = gamma is not None or rule is not None
    if tuned and method not in ("auto", "l1"):
        raise InputError(f'gamma and rule belong to method="l1", not to {method!r}. Leave them out.')
    gamma = check_number("gamma", 0.25 if gamma is None else gamma, 0, closed=True)
    both = check_choice("rule", "and" if rule is None else rule, ("and", "or")) == "and"
    columns = Columns.of(load(prepare(as_source(data), declared).data))
    rows, free = columns.data, columns.free_data()
    if method == "auto":
        method = "l1" if tuned or free.n_spins > exact.MAX_EXACT_SPINS else "exact"
    if free.n_spins > (most := _MOST_SPINS.get(method, free.n_spins)):
        raise InputError(f'The {method} fit takes at most {most:,} spins, not {free.n_spins:,}. Use method="l1".')
    if method == "exact":
        estimate = exact.exact_fit(free)
    else:
        regress = partial(nodewise.l1_neighbourhood, gamma=gamma) if method == "l1" else nodewise.plain_neighbourhood
        estimate = nodewise.nodewise_fit(free, regress, both=both)
    notes = columns.notes("got a strong field and no edges", "got one strong edge, to the column that they repeat")
    if len(estimate.ridged):
        notes.append(why_ridged(free, estimate))
    if dropped := rows.info.get("dropped_rows"):
        notes.append(f"{dropped:,} rows with missing cells were dropped.")
    found = Fit(
        model=columns.model(estimate),
        method=method,
        n_samples=rows.n_samples,
        n_steps=estimate.n_steps,
        gradient=estimate.gradient,
        log_likelihood=estimate.log_likelihood,
        notes=tuple(notes),
    )
    settings = {"gamma": gamma, "rule": "and" if both else "or"} if method == "l1" else {}
    found.model.info.update({"fit": found.summary() | settings, FITTED_TO: fingerprint(rows, rows.labels)})
    return found


def fit_test(
    data: Any, *, method: str = "auto", alpha: float = 0.05, seed: int | None = None, resamples: int | None = None
) -> Result:
    """Test whether some pairwise model, with any fields and couplings, could have given the data.

    A fit matches the means and the pairs, so the test looks at triplets and at the number of spins that are +1.
    It is calibrated by drawing from the fit and fitting again. `result.triplets` lists the worst triplets.

    Examples
    --------
    >>> import rayising as ri
    >>> parity = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]] * 25
    >>> fit_test(ri.as_samples(parity, rows="independent"), seed=0).conclusion
    'a pairwise model is not enough'
    """
    question = Question.checked("fit", method, alpha, seed, resamples)
    draws = n_draws(question.alpha / bootstrap.MARGIN, question.draws)
    prepared = prepare(as_source(data), question.method, question.seed)
    columns = Columns.of(load(prepared.data))
    free = columns.free_data()
    bootstrap.check_size(free)
    notes: tuple[str, ...] = ()
    evidence = bootstrap.bootstrap_test(free, seed=question.seed, draws=draws)
    worst = evidence.details["triplets"][0]
    if max(evidence.pvalue, worst["pvalue"]) <= question.alpha:
        blame = f"effect {worst['effect']:+.3g}, adjusted p = {worst['pvalue']:.3g}"
        notes += (f"The triplet that fits worst is {' - '.join(map(str, worst['spins']))}: {blame}.",)
    return question.result(
        evidence.noting(*notes, *columns.notes("were left out", "were left out")),
        prepared,
        kept="no evidence against a pairwise model",
        rejected="a pairwise model is not enough",
    )
