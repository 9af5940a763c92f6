"""The instances behind the lower bounds of Daskalakis, Dikkala and Kamath (Theorems 13 to 15).

Distances are symmetric KL divergences.
"""

import math
from collections.abc import Callable

import numpy as np

from rayising.core.errors import InputError, check_count, check_number
from rayising.core.model import IsingModel
from rayising.core.seeds import numpy_generator, resolve_seed
from rayising.models.families import check_size, empty, matching, on_graph


def random_fields(n_spins: int, epsilon: float, *, seed: int | None = None) -> IsingModel:
    """Independent spins in weak fields of random signs, which are hard to tell from uniform.

    Parameters
    ----------
    n_spins
        The number of spins.
    epsilon
        The least symmetric KL divergence from the uniform distribution, in nats.
    seed
        Fixes the signs. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        No edges, and fields of size sqrt(3 epsilon / 2n).

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018, Theorem 13.

    Examples
    --------
    >>> abs(random_fields(6, epsilon=0.04, seed=0).fields)
    array([0.1, 0.1, 0.1, 0.1, 0.1, 0.1])
    """
    n_spins = check_count("n_spins", n_spins)
    check_size(n_spins)
    signs = numpy_generator(resolve_seed(seed), "random fields").choice([-1.0, 1.0], n_spins)
    return empty(n_spins, _strength(n_spins, epsilon) * signs)


def random_matching(n_spins: int, epsilon: float, *, seed: int | None = None) -> IsingModel:
    """Weakly coupled pairs chosen at random, which are hard to tell from independent spins.

    Parameters
    ----------
    n_spins
        The number of spins, which must be even.
    epsilon
        The least symmetric KL divergence from independence, in nats.
    seed
        Fixes the pairs. By default it is fresh on each call.

    Returns
    -------
    IsingModel
        A perfect matching with couplings sqrt(3 epsilon / n).

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018, Theorem 14.

    Examples
    --------
    >>> random_matching(100, epsilon=1.0, seed=0)
    IsingModel(100 spins, 50 edges)
    """
    n_spins = check_count("n_spins", n_spins, least=2)
    check_size(n_spins)
    if n_spins % 2:
        raise InputError(f"A perfect matching needs an even number of spins, not {n_spins}.")
    order = numpy_generator(resolve_seed(seed), "random matching").permutation(n_spins)
    return on_graph(n_spins, order[::2], order[1::2], _strength(n_spins // 2, epsilon))


def hidden_coupling(coupling: float, epsilon: float) -> tuple[IsingModel, IsingModel]:
    """Two spins without and with a coupling, in a field strong enough to hide it.

    Parameters
    ----------
    coupling
        The coupling of the second model, between 0 and 100.
    epsilon
        The symmetric KL divergence between the two models, in nats.

    Returns
    -------
    uncoupled, coupled : IsingModel
        Both have the field that leaves them `epsilon` apart.

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018, Theorem 15.

    Examples
    --------
    >>> import rayising as ri
    >>> uncoupled, coupled = ri.models.hidden_coupling(3.0, epsilon=0.1)
    >>> round(ri.symmetric_kl(uncoupled, coupled), 6)
    0.1
    """
    coupling = check_number("coupling", coupling, 0, 100)

    def distance(field: float) -> float:
        opposed = 1 / (1 + math.cosh(2 * field)) - 1 / (1 + math.exp(2 * coupling) * math.cosh(2 * field))
        return 2 * coupling * opposed

    field = _solve(distance, epsilon, near=250.0, far=0.0)
    return empty(2, field), matching(2, coupling, field)


def frozen_coupling(coupling: float, epsilon: float) -> tuple[IsingModel, IsingModel]:
    """Two models of one pair of spins, both so strongly coupled that they are hard to tell apart.

    Parameters
    ----------
    coupling
        The stronger coupling, which must be positive.
    epsilon
        The symmetric KL divergence between the two models, in nats.

    Returns
    -------
    strong, weak : IsingModel
        The pair with this coupling, and with the weaker one that is `epsilon` away.

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018, Theorem 15.

    Examples
    --------
    >>> import rayising as ri
    >>> strong, weak = ri.models.frozen_coupling(3.0, epsilon=0.1)
    >>> round(ri.symmetric_kl(strong, weak), 6)
    0.1
    """
    return matching(2, coupling), matching(2, _weaker(check_number("coupling", coupling, 0), epsilon))


def frozen_field(field: float, epsilon: float) -> tuple[IsingModel, IsingModel]:
    """Two models of one spin, both in fields so strong that they are hard to tell apart.

    Parameters
    ----------
    field
        The stronger field, which must be positive.
    epsilon
        The symmetric KL divergence between the two models, in nats.

    Returns
    -------
    strong, weak : IsingModel
        The spin in this field, and in the weaker one that is `epsilon` away.

    References
    ----------
    .. [1] C. Daskalakis, N. Dikkala and G. Kamath, "Testing Ising Models", SODA 2018, Theorem 15.

    Examples
    --------
    >>> import rayising as ri
    >>> strong, weak = ri.models.frozen_field(3.0, epsilon=0.1)
    >>> round(ri.symmetric_kl(strong, weak), 6)
    0.1
    """
    return empty(1, field), empty(1, _weaker(check_number("field", field, 0), epsilon))


def _strength(n_terms: int, epsilon: float) -> float:
    strength = math.sqrt(1.5 * check_number("epsilon", epsilon, 0) / n_terms)
    if math.tanh(strength) < strength / 1.5:
        raise InputError(f"With so few spins this instance is less than {epsilon:g} away. Lower epsilon.")
    return strength


def _weaker(strength: float, epsilon: float) -> float:
    return _solve(lambda weak: (strength - weak) * (np.tanh(strength) - np.tanh(weak)), epsilon, near=strength, far=0.0)


def _solve(distance: Callable[[float], float], epsilon: float, *, near: float, far: float) -> float:
    from scipy.optimize import brentq

    if not distance(near) < check_number("epsilon", epsilon, 0) <= distance(far):
        raise InputError(f"epsilon must be above {distance(near):.3g} and at most {distance(far):.3g}, not {epsilon}.")
    return float(brentq(lambda x: distance(x) - epsilon, far, near))
