"""How many samples a test needs, and what no test can do with fewer."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

from rayising.core.errors import InputError, check_call, check_choice, check_count, check_number
from rayising.theory.alternatives import Bounds
from rayising.theory.distribution_rates import LowerBound, lower_bounds, upper_rate
from rayising.theory.distribution_sizes import GENERAL_METHODS, METHODS, Promise
from rayising.theory.variances import bilinear_variance, centred_variance, linear_variance

GRAPH_TESTS = ("connectivity", "cycle", "clique")
MAX_POWER = 0.999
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
        "independence", "identity", "connectivity", "cycle" or "clique".
    **options
        For the first two: `n_spins`, `epsilon` (the symmetric KL divergence to detect), `method="auto"`,
        `alpha=0.05`, `power=0.8`, `hypotheses`, and the bounds `max_coupling`, `max_field`, `max_degree` and
        `max_edges`, as the tests take them. The answer is then a `SampleSize`.
        For the graph tests: `n_spins`, `min_coupling`, `alpha`, `power` and the test's own bounds.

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


def checked_promise(
    test: str, method: str, bounds: Bounds, epsilon: float, alpha: float, power: float, hypotheses: int | None
) -> Promise:
    if check_number("power", power, 0, 1) > MAX_POWER:
        raise InputError(f"power must be at most {MAX_POWER}, not {power}: a test may refuse good data once in 1,000.")
    epsilon, alpha = check_number("epsilon", epsilon, 0), check_number("alpha", alpha, 0, 1)
    count = None if hypotheses is None else check_count("hypotheses", hypotheses)
    return Promise(test, method, bounds, epsilon, alpha, power, count)


def risk_lower_bound(test: str, **options: Any) -> float:
    """The least sum of the two error rates that any "connectivity", "cycle" or "clique" test can have.

    The options are `n_spins`, `n_samples`, `coupling` and the test's own. For independence and identity only rates
    are known; `sample_size(...).lower_bounds` lists them.
    """
    from rayising.theory import graph_bounds

    return _with_options(graph_bounds.risk_lower_bound, check_choice("test", test, GRAPH_TESTS), options)
