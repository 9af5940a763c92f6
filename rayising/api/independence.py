"""Are the spins independent?"""

from typing import Any

from rayising.api.data import as_source
from rayising.core.result import Result
from rayising.inference.guarantees import Alternative
from rayising.inference.independence.run import run_independence
from rayising.inference.methods import find_method
from rayising.inference.prepare import prepare
from rayising.inference.question import Question
from rayising.theory.alternatives import Bounds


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
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    resamples
        The most resamples to draw. By default 999, or 5 / alpha if that is more.
    hypotheses
        The number of sign vectors that learn-then-test learns; about n^(2/3) by default.
    epsilon, power
        The symmetric KL divergence from independence that is to be detected, and how often. They set
        `power_guaranteed`, and the length of a stream that has none.
    max_coupling, max_field, max_degree, max_edges
        Bounds on the data's model, for the guarantee. `max_field=0` selects the zero-field learn-then-test.

    Returns
    -------
    Result
        The verdict. Its `witnesses` are the most dependent pairs, with their correlations.

    References
    ----------
    Daskalakis, Dikkala and Kamath, Testing Ising Models.

    Examples
    --------
    >>> import rayising as ri
    >>> independence_test(ri.stream(ri.models.chain(20, 0.3), seed=0), method="forest", epsilon=1.0, seed=0).conclusion
    'dependent'
    """
    question = Question.checked("independence", method, alpha, seed, resamples)
    source = as_source(data)
    bounds = Bounds.checked(method, source.n_spins, max_coupling, max_field, max_degree, max_edges)
    prepared = prepare(source, find_method("independence", bounds.algorithm(method)), question.seed)
    return run_independence(question, prepared, Alternative(bounds, epsilon, power, hypotheses))
