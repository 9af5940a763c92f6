"""What the statistics of the distribution tests are sure to detect. docs/distribution-paper.md has the derivations.

Throughout, k is the number of rows, `alpha` is the level of that statistic alone, and `miss` is the probability
of failing that is allowed.
"""

import math

from rayising.data.source import ALIGNMENT
from rayising.theory.alternatives import Bounds
from rayising.theory.variances import bilinear_variance, centred_variance, linear_variance

DRAWS_PER_ROW = 4
"""Where a model's moments are not exact, they are estimated from this many draws for each row of the data."""
DRAWN_VARIANCE = 1 + 1 / DRAWS_PER_ROW
ROWS_PER_FOLD = 8
"""The default number of hypotheses leaves each learning fold at least this many rows."""
ROWS_FOR_ZERO_FIELD = 1024
"""With fewer rows, a field that is too weak to be refused could still pass for dependence in learn-then-test."""
_TILT_LOSS = 1.08
"""The chaos tail tries tilts on a grid with a smaller ratio than this."""


def smallest_covariance(k: int, n_spins: int, alpha: float, miss: float) -> float:
    """The covariance that Fisher's test of all pairs finds: Serfling's threshold, then Cantelli or McDiarmid."""
    threshold = math.sqrt(2 * math.log(n_spins**2 / alpha) / (k - 2))
    slack = min(_cantelli(4 / (3 * k), miss), math.sqrt(-8 * math.log(miss) / k))
    return (threshold + slack) * k / (k - 1)


def smallest_deviation(k: int, n_spins: int, alpha: float, miss: float, *, exact: bool) -> float:
    """The deviation in a mean or a pair moment that the test of them all finds: Hoeffding's bound, twice."""
    roots = math.sqrt(math.log(n_spins * (n_spins + 1) / alpha)) + math.sqrt(-math.log(miss))
    return roots * math.sqrt(2 * (1 if exact else DRAWN_VARIANCE) / (k - 1))


def finds_magnetization(k: int, n_spins: int, total: float, alpha: float, miss: float) -> bool:
    """Whether the variance of the row sums exposes a zero-field ferromagnet whose pair moments add up to `total`."""
    lowest = (k - 1) * (n_spins + 2 * total) * (1 - _cantelli(2 / (k - 1), miss))
    return (lowest - n_spins * k) / 2 >= _chaos_threshold(k, n_spins, alpha)


def learns_covariances(k: int, bounds: Bounds, total: float, n_hypotheses: int, alpha: float, miss: float) -> bool:
    """Whether learn-then-test finds covariances whose sizes add up to `total`."""
    n = bounds.n_spins
    n_pairs = math.comb(bounds.n_spins, 2)
    signal, miss = _learned(_fold(k, n_hypotheses) // 2, n_pairs, total, n_hypotheses, miss)
    rows = k // 2
    variance = bilinear_variance(n, bounds.influence, 0.0)
    if bounds.max_field > 0 or k < ROWS_FOR_ZERO_FIELD:
        rows = rows // 2
        signal = signal / 2
        variance = centred_variance(n, bounds.influence)
    threshold = _chaos_threshold(rows, n, alpha / n_hypotheses)
    return miss > 0 and rows * signal >= threshold + _lower_margin(rows * variance, 2 * n_pairs, miss)


def learns_deviations(
    k: int, bounds: Bounds, total: float, n_hypotheses: int, alpha: float, miss: float, *, pairs: bool
) -> bool:
    """Whether learn-then-test finds deviations in the pair moments, or the means, whose sizes add up to `total`."""
    n = bounds.n_spins
    rows = k // 2
    n_terms = math.comb(n, 2) if pairs else n
    spread = bilinear_variance(n, bounds.influence, bounds.max_field) if pairs else linear_variance(n, bounds.influence)
    signal, miss = _learned(_fold(k, n_hypotheses), n_terms, total, n_hypotheses, miss)
    variance = rows * spread * DRAWN_VARIANCE
    threshold = _bernstein(variance, 2 * n_terms, alpha / n_hypotheses)
    return miss > 0 and rows * signal >= threshold + _lower_margin(variance, 2 * n_terms, miss)


def learned_share(n_terms: int, mean_deviation: float) -> float:
    """The least share of the deviations' total size that a fold's signs capture on average (Lemma 10).

    Each sign is that of a sum of `n_terms` terms in {-1, 0, +1}, whose mean is half the deviation.
    """
    return min(0.29, 0.35 * mean_deviation * math.sqrt(n_terms - 1))


def _fold(k: int, n_hypotheses: int) -> int:
    """The fewest rows in a learning fold, of stored data or of a stream; 0 if there would be fewer hypotheses."""
    rows = k // 4 // n_hypotheses * 2
    if rows >= ALIGNMENT:
        return rows // ALIGNMENT * ALIGNMENT
    return rows if rows >= ROWS_PER_FOLD else 0


def _learned(n_terms: int, n_deviations: int, total: float, n_hypotheses: int, miss: float) -> tuple[float, float]:
    """A good hypothesis's mean score on one row, and what is left of `miss` if none may be good (Lemma 11)."""
    if not n_terms:
        return 0.0, 0.0
    half = learned_share(n_terms, total / n_deviations) / 2
    return half * total, miss - math.exp(n_hypotheses * math.log1p(-half / (1 - half)))


def _chaos_threshold(rows: int, n_spins: int, alpha: float) -> float:
    exponent = -_TILT_LOSS * math.log(alpha)
    return n_spins * (math.sqrt(rows * exponent) + exponent)


def _lower_margin(variance: float, largest: float, miss: float) -> float:
    """How far below its mean a sum can fall, but for a probability of `miss`."""
    return min(_cantelli(variance, miss), _bernstein(variance, largest, miss))


def _cantelli(variance: float, probability: float) -> float:
    return math.sqrt(variance * (1 - probability) / probability)


def _bernstein(variance: float, largest: float, probability: float) -> float:
    return math.sqrt(-2 * variance * math.log(probability)) - largest * math.log(probability) / 3
