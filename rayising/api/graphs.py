"""Does the model's graph have a property? The null is always that it does not."""

from collections.abc import Callable
from typing import Any

from rayising.api.data import as_source
from rayising.core.result import Result
from rayising.inference.graph.run import GraphTestInputs, run_clique, run_connectivity, run_cycle, run_property
from rayising.inference.prepare import prepare
from rayising.inference.question import Question


def connectivity_test(
    data: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test whether the graph is connected, against the null that the spins split into independent groups.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    method
        "auto" is valid with any fields and signs. "screening", "all-equal" and "correlation-fit" (up to 6 spins) need
        a zero field.
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    min_coupling, power
        The weakest coupling that is to be detected, and how often. They set `power_guaranteed`.
    max_coupling, max_degree
        Caps on the size of every coupling, and on every spin's number of neighbours.

    Returns
    -------
    Result
        The verdict. `witnesses` is the spanning tree, weakest link last, and `groups` lists the spins that were joined.

    References
    ----------
    Neykov and Liu, Property Testing in High Dimensional Ising Models.

    Examples
    --------
    >>> import rayising as ri
    >>> connectivity_test(ri.sample(ri.models.matching(4, 0.5), 500, seed=0)).groups
    [[0, 1], [2, 3]]
    """
    return run_connectivity(
        _inputs("connectivity", data, method, alpha, seed, power, None, min_coupling, max_coupling, max_degree)
    )


def cycle_test(
    data: Any,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test whether the graph has a cycle, against the null that it is a forest.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    method
        "auto" is valid with any fields and signs. The others need a zero field. "screening" needs `max_coupling`.
        "correlation-fit" needs both limits on the couplings, or with no `min_coupling` tries every forest of up to
        6 spins.
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    min_coupling, power
        The weakest coupling that is to be detected, and how often. They set `power_guaranteed`.
    max_coupling, max_degree
        Caps on the size of every coupling, and on every spin's number of neighbours.

    Returns
    -------
    Result
        The verdict. Its `witnesses` are the cycle, weakest edge last.

    References
    ----------
    Neykov and Liu, Property Testing in High Dimensional Ising Models.

    Examples
    --------
    >>> import rayising as ri
    >>> cycle_test(ri.sample(ri.models.chain(4, 0.5, periodic=True), 2000, seed=0)).conclusion
    'has a cycle'
    """
    return run_cycle(_inputs("cycle", data, method, alpha, seed, power, None, min_coupling, max_coupling, max_degree))


def clique_test(
    data: Any,
    size: int,
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test whether `size` spins are all neighbours of each other.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    size
        The number of spins in the clique.
    method
        "auto" looks among the edges of `network` at a family-wise level, and is valid with any fields and signs. The
        others need a zero field. "screening" is the paper's: it needs `max_coupling` and `max_degree`, and sees
        positive moments only. "correlation-fit" sees couplings of any sign, and takes up to 6 spins.
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    min_coupling, power
        The weakest coupling that is to be detected, and how often. They set `power_guaranteed`.
    max_coupling, max_degree
        Caps on the size of every coupling, and on every spin's number of neighbours.

    Returns
    -------
    Result
        The verdict. Its `witnesses` are the clique's edges.

    References
    ----------
    Neykov and Liu, Property Testing in High Dimensional Ising Models.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.sample(ri.models.curie_weiss(3, 0.4), 5000, seed=0)
    >>> clique_test(x, 3).conclusion
    'has a clique of 3'
    """
    return run_clique(_inputs("clique", data, method, alpha, seed, power, size, min_coupling, max_coupling, max_degree))


def property_test(
    data: Any,
    has_property: Callable[[Any], bool],
    *,
    method: str = "auto",
    alpha: float = 0.05,
    seed: int | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    power: float = 0.8,
) -> Result:
    """Test for any property that adding an edge never takes away.

    Parameters
    ----------
    data
        Samples, a stream, or any array or data frame of binary columns.
    has_property
        A function that is given a `rustworkx.PyGraph`, in which node i holds the label of spin i, and returns a bool.
    method
        As in `clique_test`.
    alpha
        The level at which to reject.
    seed
        One seed gives one answer. By default a fresh one is drawn and recorded.
    min_coupling, power
        The weakest coupling that is to be detected, and how often. They set `power_guaranteed`.
    max_coupling, max_degree
        Caps on the size of every coupling, and on every spin's number of neighbours.

    Returns
    -------
    Result
        The verdict. Its `witnesses` are edges that have the property.

    References
    ----------
    Neykov and Liu, Property Testing in High Dimensional Ising Models.

    Examples
    --------
    >>> import rayising as ri
    >>> x = ri.sample(ri.models.matching(4, 0.5), 2000, seed=0)
    >>> property_test(x, lambda graph: graph.num_edges() >= 2, max_coupling=0.5, max_degree=1).conclusion
    'has the property'
    """
    inputs = _inputs("property", data, method, alpha, seed, power, None, min_coupling, max_coupling, max_degree)
    return run_property(inputs, has_property)


def _inputs(
    test: str, data: Any, method: str, alpha: float, seed: int | None, power: float, *limits: object
) -> GraphTestInputs:
    question = Question.checked(test, method, alpha, seed)
    prepared = prepare(as_source(data), question.method, question.seed)
    return GraphTestInputs.checked(question, prepared, power, *limits)
