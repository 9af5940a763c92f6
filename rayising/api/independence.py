"""Are the spins independent?"""

from functools import partial
from typing import Any

from rayising.api.data import as_source
from rayising.api.guarantees import Guarantee, n_hypotheses
from rayising.api.verdict import Question, check_spins
from rayising.core.errors import InputError
from rayising.core.result import Result
from rayising.data.loading import load
from rayising.data.source import Source
from rayising.inference.independence.combined import combined_test
from rayising.inference.independence.localization import localize
from rayising.inference.row_order import require_independent_rows, under_each_reading
from rayising.stats.evidence import Evidence
from rayising.stats.monte_carlo import ROUTES
from rayising.theory.alternatives import ZERO_FIELD_METHODS, Bounds
from rayising.theory.distribution_sizes import GENERAL_METHODS, METHODS


def independence_test(
    data: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    resamples: int | None = None,
    hypotheses: int | None = None,
    epsilon: float | None = None,
    power: float = 0.8,
    max_coupling: float | None = None,
    max_field: float | None = None,
    max_degree: int | None = None,
    max_edges: int | None = None,
) -> Result:
    """Test whether all spins are independent, whatever their means.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    method
        "auto" combines several statistics, by "resampling" while that is cheap and in "one-pass" beyond. The others
        are from Daskalakis, Dikkala and Kamath: "localization", "learn-then-test" and, in zero field, "forest",
        "ferromagnet" and "high-temperature-ferromagnet". Data that contradict their assumptions raise `Refusal`.
    resamples
        The most null copies to draw.
    hypotheses
        The number of sign vectors that learn-then-test learns; about n^(2/3) by default.
    epsilon, power
        The symmetric KL divergence from independence that is to be detected, and how often. They set
        `power_guaranteed`, and the length of a stream that has none.
    max_coupling, max_field, max_degree, max_edges
        Bounds on the data's model, for the guarantee. `max_field=0` selects the zero-field learn-then-test.

    Examples
    --------
    >>> import rayising as ri
    >>> independence_test(ri.stream(ri.models.chain(20, 0.3), seed=0), method="forest", epsilon=1.0, seed=0).conclusion
    'dependent'
    """
    methods = (*GENERAL_METHODS, *METHODS["independence"])
    question = Question.checked("independence", method, methods, alpha, seed, resamples)
    source, seed, draws = as_source(data), question.seed, question.draws
    check_spins(source, 2, "independence")
    bounds = Bounds.checked(method, source.n_spins, max_coupling, max_field, max_degree, max_edges)
    algorithm = bounds.algorithm(method)
    if algorithm in ZERO_FIELD_METHODS and source.strata is not None:
        raise InputError(f'method="{method}" takes no strata. Use "localization", "learn-then-test" or "auto".')
    if algorithm == "high-temperature-ferromagnet" and source.has_missing:
        source = load(source).complete(least=2)
    guarantee = Guarantee.of(question, source, bounds, epsilon, power, hypotheses)
    source = guarantee.source

    def any_rows(source: Source) -> Evidence:
        localization = partial(localize, source, seed=seed, draws=draws)
        if algorithm == "localization":
            return localization()
        resample = ROUTES.get(method)
        return guarantee.backing(
            partial(combined_test, source, seed=seed, draws=draws, resample=resample), localization
        )

    def independent_rows() -> Evidence:
        if algorithm in ZERO_FIELD_METHODS:
            from rayising.inference.independence.zero_field import structured_test

            return structured_test(source, algorithm)
        from rayising.inference.learn_then_test.algorithms import learn_dependence

        count = n_hypotheses(question.test, bounds, source.n_samples, hypotheses)
        return learn_dependence(source, n_hypotheses=count, zero_field=bounds.max_field == 0, seed=seed, draws=draws)

    if algorithm in (*GENERAL_METHODS, "localization"):
        evidence = under_each_reading(any_rows, source, alpha=question.alpha, seed=seed)
    else:
        notes = require_independent_rows(source, method, seed)
        evidence = independent_rows().noting(*notes)
    return question.result(
        evidence.noting(*guarantee.notes),
        source,
        kept="no evidence of dependence",
        rejected="dependent",
        power_guaranteed=guarantee.met,
    )
