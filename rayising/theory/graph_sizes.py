"""How many samples give a graph test its power. The constants are derived here, not quoted from the paper.

Every condition keeps holding as samples are added, so "at least `sample_size`" is the guarantee.
"""

import math
import operator
from functools import partial

from scipy.special import rel_entr

from rayising.core.errors import InputError, check_choice, check_number
from rayising.theory.graph_class import GraphClass
from rayising.theory.graph_correlations import edge_distance
from rayising.theory.search import least

MAX_FIT_SPINS = 6
"""Up to here, every graph can be tried."""
METHODS = {
    "connectivity": ("auto", "screening", "all-equal", "correlation-fit"),
    "cycle": ("auto", "screening", "correlation-fit"),
    "clique": ("auto", "screening", "correlation-fit"),
    "property": ("auto", "screening", "correlation-fit"),
}
_least = partial(least, tried=range(1, 2**62), advice="Narrow the limits, or estimate it with power().")


def sample_size(
    test: str,
    *,
    n_spins: int,
    coupling: float | None = None,
    min_coupling: float | None = None,
    max_coupling: float | None = None,
    max_degree: int | None = None,
    size: int | None = None,
    alpha: float = 0.05,
    power: float = 0.8,
    method: str | None = None,
) -> int:
    """The samples that suffice against every zero-field model with a witness whose couplings reach `min_coupling`.

    `coupling` stands for both limits. The model must be a ferromagnet, except under "correlation-fit".
    The default method is the test's own, except for cycles, where it is "screening".
    """
    test = check_choice("test", test, METHODS)
    method = check_choice("method", method or ("screening" if test == "cycle" else "auto"), METHODS[test])
    stated = GraphClass.planned(test, n_spins, size, coupling, min_coupling, max_coupling, max_degree)
    return samples_needed(stated, method, check_number("alpha", alpha, 0, 1), check_number("power", power, 0, 1))


def samples_needed(stated: GraphClass, method: str, alpha: float, power: float) -> int:
    """`sample_size` for checked options. It raises `InputError` where no number of samples is known to suffice."""
    weakest = stated.need("min_coupling", method)
    miss = 1 - power
    if method == "correlation-fit":
        return _fit_size(stated, weakest, alpha, miss)
    if method == "all-equal":
        constant_rows = math.exp(-(stated.n_spins - 1) * math.log1p(math.exp(-2 * weakest)))
        if constant_rows <= 0.5:
            raise InputError(f"Couplings of {weakest:g} are too weak for the all-equal test. Use screening.")
        return _least(partial(operator.le, _separating(0.0, 2 * constant_rows - 1, alpha, miss)))
    if method == "auto" and stated.test == "connectivity":
        return _tree_size(stated.n_spins, weakest, alpha, miss)
    if method == "auto" and stated.test == "cycle":
        raise InputError('No sample size is proved for the cycle test by "auto". Plan for "screening", or use power().')
    if method == "auto":  # Its screening shares the level with the network.
        return _screening_size(stated, weakest, alpha / 2, miss, careful=True)
    return _screening_size(stated, weakest, alpha, miss, careful=False)


def threshold(n_spins: int, n_samples: int, risk: float) -> float:
    """The paper's tau: all sample moments are this close to the truth, but for `risk` (Hoeffding)."""
    return math.sqrt(2 * math.log(n_spins * (n_spins - 1) / risk) / n_samples)


def forest_margin(min_coupling: float, max_coupling: float) -> float:
    """The largest threshold under which Algorithm 6 recovers every forest (Proposition 4.6)."""
    return math.tanh(min_coupling) * (1 - math.tanh(max_coupling)) / 2


def forest_slack(max_coupling: float) -> float:
    """A fitted forest misses a moment by at most this many thresholds: 1 + the most of j t^(j - 1) over j."""
    t = min(math.tanh(max_coupling), 1 - 1e-12)
    length = math.ceil(t / (1 - t))
    return 1 + length * t ** (length - 1)


def deviance_tail(deviance: float, n_spins: int) -> float:
    """A bound on P(k KL(frequencies, truth) >= deviance) over the patterns up to a flip (Agrawal 2020)."""
    free = 2 ** (n_spins - 1) - 1
    return math.exp(free - deviance + free * math.log(deviance / free)) if deviance > free else 1.0


def _separating(null: float, alternative: float, level: float, miss: float) -> float:
    """The samples at which one cut-off parts two means of +-1 values, with those two errors (Chernoff)."""

    def samples(cut: float, mean: float, error: float) -> float:
        divergence = (rel_entr(1 + cut, 1 + mean) + rel_entr(1 - cut, 1 - mean)) / 2
        # Pinsker's inequality takes over where rounding spoils a tiny divergence.
        pinsker = (cut - mean) ** 2 / 2
        return -math.log(error) / max(divergence if pinsker > 1e-9 else 0.0, pinsker, 1e-300)

    low = null
    high = alternative
    for _ in range(60):
        cut = (low + high) / 2
        if samples(cut, null, level) > samples(cut, alternative, miss):
            low = cut
        else:
            high = cut
    return max(samples(low, null, level), samples(low, alternative, miss))


def _screening_size(stated: GraphClass, weakest: float, alpha: float, miss: float, *, careful: bool) -> int:
    """The samples that suffice for screening (Corollaries 3.6, 3.8 and 3.11).

    Each of a witness's edges must clear a threshold that no null pair clears.
    """
    n = stated.n_spins
    null = stated.null_moment()
    edge = stated.witness_moment(weakest)
    if edge <= null:
        raise InputError(
            f"No number of samples is known to suffice: an edge's moment may be as low as {edge:.3g}, and that of a "
            f"pair with no edge as high as {null:.3g}. Raise min_coupling, or lower the caps."
        )
    tried = n**2 // 4 if stated.test == "connectivity" else stated.n_pairs
    edges = {"connectivity": n - 1, "cycle": n, "clique": math.comb(stated.size, 2)}.get(stated.test)
    share = miss / (edges or n * stated.need("max_degree", "screening") / 2)
    if not careful:
        return _least(partial(operator.le, _separating(null, edge, alpha / tried, share)))

    def suffices(k: int) -> bool:
        """Half of an edge's share of `miss` goes to the product of its sample means, which is taken off (Hoeffding)."""
        lessened = edge - 2 * math.log(4 / share) / k
        return lessened > null and k >= _separating(null, lessened, alpha / (2 * tried), share / 2)

    return _least(suffices)


def _tree_size(n: int, weakest: float, alpha: float, miss: float) -> int:
    """The samples that suffice for the default connectivity test.

    Fisher's p-value is at most 2 sqrt(2k) exp(-k I), and the mutual information I is at least covariance^2 / 2.
    """

    def suffices(k: int) -> bool:
        covariance = math.tanh(weakest) - math.sqrt(2 * math.log(2 * (n - 1) / miss) / k)
        covariance -= 2 * math.log(4 * n / miss) / k
        return covariance > 0 and k * covariance**2 / 2 >= math.log(2 * math.sqrt(2 * k) * (n**2 // 4) / alpha)

    return _least(suffices)


def _fit_size(stated: GraphClass, weakest: float, alpha: float, miss: float) -> int:
    """The samples that suffice for correlation-fit (Proposition 4.4).

    Every null model lacks one of the witness's edges, and so is some way off.
    """
    n = stated.n_spins
    strongest = stated.need("max_coupling", "correlation-fit")
    degree = int(stated.need("max_degree", "correlation-fit"))
    distance = edge_distance(weakest, strongest, degree)
    if stated.test == "cycle":
        # The symmetric KL is at least 2 distance^2, and at most the largest deviation in moments times sum |J - J'|.
        deviation = 2 * distance**2 / (strongest * (n * degree / 2 + n - 1))
        margin = forest_margin(weakest, strongest)
        slack = forest_slack(strongest)
        return _least(lambda k: threshold(n, k, alpha) < min(margin, (deviation - threshold(n, k, miss)) / slack))
    check_fit_spins(n)
    roots = math.sqrt(_least(lambda deviance: deviance_tail(deviance, n) <= alpha))
    roots += math.sqrt(_least(lambda deviance: deviance_tail(deviance, n) <= miss))
    return _least(lambda k: math.sqrt(k) * distance >= roots)


def check_fit_spins(n_spins: int) -> None:
    if n_spins > MAX_FIT_SPINS:
        raise InputError(
            f"correlation-fit tries every graph, so it takes at most {MAX_FIT_SPINS} spins, not {n_spins:,}. "
            'Use method="auto", or for cycles give min_coupling= and max_coupling=.'
        )
