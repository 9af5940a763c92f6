"""When no test at all can answer: finite-sample forms of the lower bounds of Neykov and Liu (2019).

The risk of a test is its worst type I error plus its worst type II error. By Le Cam's lemma it is at least
1 - sqrt(chi2) / 2, where chi2 is the divergence between k samples of one null and of a uniform mixture of
alternatives. The functions here give log(1 + chi2) for the graphs of `models.hard_graphs`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from rayising.core.errors import InputError, check_choice, check_count
from rayising.core.model import IsingModel
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_correlations import biclique_log_odds, clique_log_odds, log_choose
from rayising.theory.graph_packing import packing_divergence

_MOST_RUNGS = 2**18
LARGEST_HIDDEN_CLIQUE = 256
_CONSTRUCTIONS = {
    "connectivity": ("two-cycles", "two-paths", "clique-chain"),
    "cycle": ("open-cliques", "hidden-clique"),
    "clique": ("open-cliques", "turan-blocks", "hidden-clique"),
    "property": (),
}
_SIGNED = ("clique-chain", "hidden-clique")


def risk_lower_bound(
    test: str,
    *,
    n_samples: int,
    n_spins: int | None = None,
    coupling: float | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    size: int | None = None,
    ferromagnetic: bool = True,
    method: str | None = None,
    null: IsingModel | None = None,
    divider: Iterable[tuple[Any, Any]] | None = None,
) -> float:
    """A number that the two errors of any test add up to at least. At 1, no test beats a coin.

    It holds for zero-field models whose couplings all have the size `coupling`, and so for every wider class.
    `ferromagnetic=False` allows both signs. `method` names one construction; by default the best is taken.
    With `null` and `divider` it is Theorem 2.4 for a ferromagnet and pairs of your own.

    Examples
    --------
    >>> round(risk_lower_bound("cycle", n_spins=3000, n_samples=20, coupling=0.5), 4)
    0.9264
    """
    test = check_choice("test", test, _CONSTRUCTIONS)
    k = check_count("n_samples", n_samples)
    if null is not None or divider is not None:
        if not isinstance(null, IsingModel) or divider is None:
            raise InputError("Give both null=, an IsingModel, and divider=, the pairs that each give it the property.")
        n_spins = null.n_spins
    stated = GraphClass.planned(test, n_spins, size, coupling, min_coupling, max_coupling, max_degree)
    weakest = stated.need("min_coupling", "its lower bound")
    if null is not None and divider is not None:
        return le_cam(packing_divergence(null, divider, weakest, k))
    if test == "property":
        raise InputError("Give has_property=, or for Theorem 2.4 both null= and divider=.")
    names = [name for name in _CONSTRUCTIONS[test] if not (ferromagnetic and name in _SIGNED)]
    if method not in (None, "auto"):
        names = [check_choice("method", method, _CONSTRUCTIONS[test])]
    strengths = {weakest, stated.max_coupling or weakest}
    found = (each for name in names for strength in strengths for each in _divergences(name, stated, strength, k))
    return le_cam(min(found, default=math.inf))


def le_cam(divergence: float) -> float:
    """The least risk, given log(1 + chi2)."""
    return max(0.0, 1 - math.sqrt(math.expm1(min(max(divergence, 0.0), 2.0))) / 2)


def sizes_to_try(least: int, most: int) -> list[int]:
    """Whole numbers from `least` to `most`: all the small ones, and then fewer and fewer."""
    return np.unique(np.geomspace(least, most, 40).round().astype(int)).tolist() if least <= most else []


def _divergences(name: str, stated: GraphClass, coupling: float, k: int) -> Iterator[float]:
    """log(1 + chi2) for each shape of the construction that fits the class."""
    n = stated.n_spins
    size = stated.size or 3
    degree = min(stated.max_degree or n - 1, 10**4)
    shapes: dict[str, tuple[list[int], Callable[[int], float]]] = {
        "two-cycles": (
            sizes_to_try(1, n // 2) if n >= 6 and degree >= 3 else [],
            lambda spacing: ladder(n, coupling, k, spacing, True),
        ),
        "two-paths": (
            sizes_to_try(1, n // 2) if degree >= 3 else [n],
            lambda spacing: ladder(n, coupling, k, spacing, False),
        ),
        "clique-chain": (sizes_to_try(4, degree), lambda members: clique_chain(n, members, coupling, k)),
        "open-cliques": ([size], lambda members: open_cliques(n, members, coupling, k)),
        "turan-blocks": (sizes_to_try(1, degree // (size - 1)), lambda part: turan_blocks(n, size, part, coupling, k)),
        "hidden-clique": (
            sizes_to_try(size, min(degree + 1, LARGEST_HIDDEN_CLIQUE)),
            lambda members: hidden_clique(n, members, coupling, k),
        ),
    }
    tried, divergence = shapes[name]
    return map(divergence, tried)


def uncorrelated(each: float, n_alternatives: int, k: int) -> float:
    """log(1 + chi2) for alternatives with uncorrelated likelihood ratios, of variance `each` on one sample."""
    if n_alternatives == 1:
        return k * math.log1p(each)
    return float(np.logaddexp(k * math.log1p(each) - math.log(n_alternatives), math.log1p(-1 / n_alternatives)))


def added_edge(log_odds: float, coupling: float) -> float:
    """The variance of the likelihood ratio of one more edge, between spins that agree with these log odds."""
    t = math.tanh(coupling)
    moment = math.tanh(log_odds / 2)
    return t**2 * _one_minus_moment(log_odds) * (1 + moment) / (1 + t * moment) ** 2


def _one_minus_moment(log_odds: float) -> float:
    """1 - tanh(log_odds / 2), without cancellation."""
    return 2 * math.exp(-np.logaddexp(0, log_odds))


def ladder(n_spins: int, coupling: float, k: int, spacing: int, closed: bool) -> float:
    """log(1 + chi2) for two paths or rings and their rungs (Example 2.8).

    Two rungs' covariance is the product of the moments along the two sides.
    """
    t = math.tanh(coupling)
    n_rungs = min(-(-(n_spins // 2) // spacing), _MOST_RUNGS)
    steps = np.arange(n_rungs)
    apart = steps * float(spacing)
    covariance = np.ones(n_rungs)
    for side in (n_spins // 2, n_spins - n_spins // 2):
        covariance *= (t**apart + t ** (side - apart)) / (1 + t**side) if closed else t**apart
    shares = np.where(steps, 2, 1) * (n_rungs - steps) / n_rungs**2
    return float(logsumexp(k * np.log1p(t**2 * covariance), b=shares))


def open_cliques(n_spins: int, size: int, coupling: float, k: int) -> float:
    """log(1 + chi2) for cliques that lack an edge (Proposition 2.7, Examples 2.9 and 2.10).

    Taking an edge away takes 2 J off its log odds.
    """
    return uncorrelated(added_edge(clique_log_odds(size, coupling) - 2 * coupling, coupling), n_spins // size, k)


def turan_blocks(n_spins: int, size: int, part: int, coupling: float, k: int) -> float:
    """A bound on log(1 + chi2) for Turan blocks (Theorem 2.6).

    The biclique inside a block already hides the new edge; its other edges only help.
    """
    log_odds = biclique_log_odds((size - 2) * part, part + 1, coupling)
    return uncorrelated(added_edge(log_odds, coupling), n_spins // ((size - 1) * part + 1), k)


def clique_chain(n_spins: int, size: int, coupling: float, k: int) -> float:
    """log(1 + chi2) for a chain of cliques (Proposition 4.3)."""
    t = math.tanh(coupling)
    complement = _one_minus_moment(clique_log_odds(size, coupling))
    # The two ties multiply the law by (1 + t x_a x_e)(1 - t x_b x_e), whose mean is 1 - t^2 moment.
    mean = _one_minus_moment(2 * coupling) * (1 + t) + t**2 * complement
    each = complement * (t**4 * (2 - complement) + 2 * t**2) / mean**2
    return uncorrelated(each, (n_spins - 1) // size, k)


def clique_overlap(size: int, shared: int, coupling: float) -> float:
    """The mean product of the likelihood ratios of two antiferromagnetic cliques with `shared` spins in common."""
    inside = np.arange(shared + 1.0)
    outside = np.arange(size - shared + 1.0)
    probabilities = [
        np.exp(log_choose(len(down) - 1, down) - (len(down) - 1) * math.log(2)) for down in (inside, outside)
    ]
    squares = (size - 2 * (inside[:, None] + outside)) ** 2
    given = np.exp(-coupling * (squares - size % 2) / 2) @ probabilities[1]
    return float(probabilities[0] @ given**2 / (probabilities[0] @ given) ** 2)


def hidden_clique(n_spins: int, size: int, coupling: float, k: int) -> float:
    """log(1 + chi2) for a hidden clique (Theorem 4.1), summed over the number of spins that two cliques share."""
    shared = np.arange(max(0, 2 * size - n_spins), size + 1.0)
    # Successive ratios of the hypergeometric law: gammaln loses too many digits at large n.
    ratios = (size - shared[:-1]) ** 2 / (shared[1:] * (n_spins - 2 * size + shared[1:]))
    log_weights = np.append(0.0, np.cumsum(np.log(ratios)))
    overlaps = np.log([clique_overlap(size, int(count), coupling) if count > 1 else 1.0 for count in shared])
    return float(logsumexp(log_weights + k * overlaps) - logsumexp(log_weights))
