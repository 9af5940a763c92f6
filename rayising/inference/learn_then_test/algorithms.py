"""Learn-then-test (Daskalakis, Dikkala and Kamath, Algorithms 6 to 10).

Screen for one strong departure. Then let each learning fold guess the sign of every departure, and score each such
hypothesis on the same held-out rows. All rows are screened, which the union bound allows.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from rayising.arrays import Floats
from rayising.core.columns import float_column, number_column, text_column
from rayising.core.model import IsingModel
from rayising.data.source import Source
from rayising.inference.guarantees import Alternative
from rayising.inference.identity.expected import Expected
from rayising.inference.identity.localization import localize_deviations
from rayising.inference.independence.localization import localize, screen_pairs
from rayising.inference.independence.zero_field import require_fair_spins
from rayising.inference.learn_then_test.folds import Folds, split
from rayising.inference.learn_then_test.signed_sums import score_covariances, score_deviations
from rayising.inference.question import Question
from rayising.kernels.statistics.deviations import bennett
from rayising.scan.margins import Scannable
from rayising.stats.chaos import chaos_tail
from rayising.stats.evidence import SMALLEST_PVALUE, Component, Evidence
from rayising.stats.multiplicity import bonferroni
from rayising.theory.detection import DRAWN_VARIANCE, ROWS_FOR_ZERO_FIELD
from rayising.theory.variances import bilinear_variance, linear_variance

_NOT_VOUCHED = (
    f"Differences of rows were scored, which is valid in any field: zero field is relied on only from "
    f"{ROWS_FOR_ZERO_FIELD:,} complete rows without strata."
)
_COLD = "The model is not at high temperature, so the signed sums are weak here and the screen does the work."


def learn_dependence(data: Source, question: Question, alternative: Alternative) -> Evidence:
    """Algorithms 6 and 8. Under independence, the non-zero entries that are scored are fair, independent signs."""
    folds = split(data, alternative.n_hypotheses(question.test, data.n_samples), question.seed)
    zero_field = alternative.bounds.max_field == 0
    plain = zero_field and data.n_samples >= ROWS_FOR_ZERO_FIELD and data.strata is None and not data.has_missing
    scores = score_covariances(folds, question.seed, differences=not plain)
    whole = Scannable(folds.whole, scores.counted)
    if zero_field:
        require_fair_spins(whole.margins, data.labels, "max_field=0")
    if data.strata is not None:
        screened = localize(folds.whole, replace(question, draws=2 * question.draws))
    else:
        screened, _ = screen_pairs(whole)
    evidence = _combined(screened, folds, {"pairs": (scores.pairs, chaos_tail(scores.pairs, scores.rows_by_size))})
    return evidence.noting(_NOT_VOUCHED) if zero_field and not plain else evidence


def learn_departure(data: Source, model: IsingModel, question: Question, alternative: Alternative) -> Evidence:
    """Algorithms 9 and 10. Under the model, a row's score has mean 0 and a bounded variance, whatever the signs."""
    n_spins = model.n_spins
    folds = split(data, alternative.n_hypotheses(question.test, data.n_samples), question.seed)
    expected = Expected(model, question.seed)
    scores = score_deviations(folds, question.seed, expected)
    influence = float(abs(model.couplings).tanh().sum(axis=1).max())
    rows = folds.held_out.n_samples * (DRAWN_VARIANCE if expected.draws_per_row else 1)
    tail = partial(_tail, rows=rows, n_spins=n_spins, influence=influence)
    variance = bilinear_variance(n_spins, influence, float(abs(model.fields).max()))
    sums = {"pairs": (scores.pairs, tail(scores.pairs, variance, degree=2))}
    if alternative.bounds.max_field != 0:
        sums["means"] = scores.means, tail(scores.means, linear_variance(n_spins, influence), degree=1)
    evidence = _combined(localize_deviations(folds.whole, expected, scores.counted), folds, sums)
    return evidence.noting(_COLD) if influence >= 1 else evidence


def _tail(scores: Floats, variance: float, *, degree: int, rows: float, n_spins: int, influence: float) -> Floats:
    """A tail bound for signed sums of products of `degree` spins: Bennett's, or Azuma's where that is smaller.

    Revealing one more spin moves a row's expected score by at most its number of terms over 1 - influence.
    """
    if not (largest := 2 * math.comb(n_spins, degree)):
        return np.ones(len(scores))
    excess = np.maximum(scores, 0)
    step = math.comb(n_spins - 1, degree - 1)
    azuma = (excess * max(0.0, 1 - influence) / step) ** 2 / (2 * rows * n_spins)
    return np.asarray(np.exp(-np.maximum(azuma, bennett(excess / largest, rows * variance / largest**2))))


def _combined(screened: Evidence, folds: Folds, sums: dict[str, tuple[Floats, Floats]]) -> Evidence:
    """A union bound over the hypotheses of each kind, and then over the kinds and the screen."""
    components = list(screened.components)
    tables = []
    n_hypotheses = len(folds.learning)
    for kind, (scores, tails) in sums.items():
        pvalues = np.clip(tails, SMALLEST_PVALUE, 1.0)
        adjusted = bonferroni(pvalues)
        components.append(Component(f"signed {kind}", scores.max(), adjusted.min()))
        columns = {
            "hypothesis": number_column(np.arange(n_hypotheses)),
            "signs": text_column([kind] * n_hypotheses),
            "n_learning": number_column(np.array([part.n_samples for part in folds.learning])),
            "statistic": float_column(scores),
            "pvalue": float_column(pvalues),
            "adjusted_pvalue": float_column(adjusted),
        }
        tables.append(pa.table(columns))
    components.sort(key=lambda component: component.pvalue)
    return replace(
        screened,
        pvalue=float(bonferroni(components[0].pvalue, len(components))),
        route="learn-then-test",
        components=components,
        calibration="bound",
        hypotheses=pa.concat_tables(tables),
    )
