"""How many samples a test needs, and what no test can do with fewer."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from rayising.core.errors import check_call, check_choice, check_count
from rayising.theory.alternatives import Bounds
from rayising.theory.distribution_rates import LowerBound, lower_bounds, upper_rate
from rayising.theory.distribution_sizes import GENERAL_METHODS, METHODS, Promise, checked_promise
from rayising.theory.variances import bilinear_variance, centred_variance, linear_variance

GRAPH_TESTS = ("connectivity", "cycle", "clique", "property")
T = TypeVar("T")


class SampleSize(int):
    """A number of samples for the independence or identity test.

    Attributes
    ----------
    rate
        How it grows, up to logarithms, in the spins n, the edges m, and the largest coupling J and field h.
    lower_bounds
        (source, rate, value, instance): rates that no test can beat. Their constants are not known.
    variances
        At high temperature, bounds on the variance of one row's "linear", "bilinear" and "centred" statistics.
    notes
        Says so if no model within the bounds is as far as epsilon.
    """

    rate: str
    lower_bounds: list[LowerBound]
    variances: dict[str, float]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, promise: Promise) -> Self:
        size, bounds = cls(promise.sample_size()), promise.bounds
        n, influence = bounds.n_spins, bounds.influence
        size.rate = upper_rate(promise.test, promise.method, bounds)
        size.lower_bounds = lower_bounds(promise.test, bounds, promise.epsilon)
        size.variances, size.notes = {}, promise.notes
        if influence < 1:
            size.variances = {
                "linear": linear_variance(n, influence),
                "bilinear": bilinear_variance(n, influence, bounds.max_field),
                "centred": centred_variance(n, influence),
            }
        return size


def sample_size(test: str, **options: Any) -> int:
    """The number of samples from which a test is proved to have the power asked for.

    Parameters
    ----------
    test
        "independence", "identity", "connectivity", "cycle", "clique" or "property". The size for a property holds for
        every monotone one.
    n_spins
        The number of spins.
    epsilon
        For independence and identity: the symmetric KL divergence to detect, in nats.
    min_coupling
        For the graph tests: the weakest coupling that matters. `coupling` sets both this and `max_coupling`.
    method
        The method to plan for. The default is "auto", except for cycles, where it is "screening".
    alpha, power
        The level, 0.05 by default, and the probability of rejecting, 0.8 by default.
    max_coupling, max_degree
        Bounds on the model behind the data, as the tests take them. An error names any that are needed.
    max_field, max_edges
        Further such bounds, for independence and identity.
    hypotheses
        For learn-then-test: the number of sign vectors.
    size
        For the clique test: the number of spins in the clique.

    Returns
    -------
    int
        A number of samples that suffices. For independence and identity it is a `SampleSize`, which also has `rate`,
        `lower_bounds`, `variances` and `notes`.

    Raises
    ------
    InputError
        If a bound that is needed is missing, or no number of samples is known to suffice.

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018, Table 1.
    .. [2] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Section 3.

    Examples
    --------
    >>> size = sample_size("independence", method="forest", n_spins=1000, epsilon=1.0)
    >>> size, size.rate
    (65721, 'n / epsilon')
    """
    if check_choice("test", test, (*METHODS, *GRAPH_TESTS)) in GRAPH_TESTS:
        from rayising.theory import graph_sizes

        return _with_options(graph_sizes.sample_size, test, options)
    return _with_options(_distribution_size, test, options)


def _distribution_size(
    test: str,
    *,
    n_spins: int,
    epsilon: float,
    method: str = "auto",
    alpha: float = 0.05,
    power: float = 0.8,
    hypotheses: int | None = None,
    max_coupling: float | None = None,
    max_field: float | None = None,
    max_degree: int | None = None,
    max_edges: int | None = None,
) -> int:
    check_choice("method", method, (*GENERAL_METHODS, *METHODS[test]))
    check_count("n_spins", n_spins, least=2 if test == "independence" else 1)
    bounds = Bounds.checked(method, n_spins, max_coupling, max_field, max_degree, max_edges)
    return SampleSize.of(checked_promise(test, method, bounds, epsilon, alpha, power, hypotheses))


def _with_options(function: Callable[..., T], test: str, options: dict[str, Any]) -> T:
    check_call(function, 1, options, f"{test} option")
    return function(test, **options)


def risk_lower_bound(test: str, **options: Any) -> float:
    """The least sum of the type I and type II error rates that any test of a graph property can have.

    The bound holds for zero-field models whose couplings all have one size, and so for every wider class. For
    independence and identity only rates are known; `sample_size(...).lower_bounds` lists them.

    Parameters
    ----------
    test
        "connectivity", "cycle", "clique" or "property".
    n_spins, n_samples
        The size of the data.
    coupling
        The size of the couplings. Give `min_coupling` and `max_coupling` instead to try both ends of a range.
    max_degree
        A cap on every spin's number of neighbours.
    size
        For the clique test: the number of spins in the clique.
    ferromagnetic
        True, the default, rules out the constructions with negative couplings.
    method
        One construction: "two-cycles", "two-paths", "clique-chain", "open-cliques", "turan-blocks" or "hidden-clique".
        With `has_property`: "copies", "biclique" or "hidden-clique". By default the best that suits the test is taken.
    has_property
        For "property": a function as `property_test` takes it, on spins that are numbered from 0. Adding edges or spins
        must never take the property away. `null` is then a small model whose graph is one edge short of it, and
        `divider` may name that edge. Theorem 4.1, with `ferromagnetic=False`, needs neither.
    null, divider
        Without `has_property`, a construction of your own (Theorem 2.4): a ferromagnet without the property, and pairs
        of spins, each of which would give it the property as an edge. That is not checked.

    Returns
    -------
    float
        A number from 0 to 1. At 1, no test beats a coin.

    References
    ----------
    .. [1] M. Neykov and H. Liu, "Property Testing in High Dimensional Ising Models", Annals of Statistics, 2019,
       Section 2, Theorem 4.1 and Proposition 4.3.

    Examples
    --------
    >>> round(risk_lower_bound("cycle", n_spins=3000, n_samples=20, coupling=0.5), 4)
    0.9264
    """
    from rayising.theory import graph_bounds, graph_monotone

    if check_choice("test", test, GRAPH_TESTS) == "property" and "has_property" in options:
        from rayising.inference.graph.properties import on_numbered_spins

        holds = on_numbered_spins(options["has_property"])
        return _with_options(graph_monotone.risk_lower_bound, test, options | {"has_property": holds})
    return _with_options(graph_bounds.risk_lower_bound, test, options)
