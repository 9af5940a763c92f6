"""The identity test with a tolerance: farther than that, within it, or undecided."""

import math
from typing import Any

from scipy.special import ndtri

from rayising.core.result import Result
from rayising.inference.distance.limits import Limits
from rayising.inference.distance.result import finite_or_none
from rayising.inference.distance.run import NO_PATTERN, NO_TRACE, Measured
from rayising.inference.identity.modes import UNEXAMINED
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.stats.evidence import SMALLEST_PVALUE, Component, Evidence
from rayising.stats.quadratic import Quadratic

_POWER = 0.8
_MOST_ROWS_FACTOR = 1e4


def tolerance_test(question: Question, prepared: Prepared, measured: Measured, tolerance: float) -> Result:
    """Each verdict is a one-sided test at level alpha, and no data can pass both."""
    limits = measured.limits
    interval = limits.interval(question.alpha)
    farther = limits.farther(tolerance)
    within = max(limits.within(tolerance), SMALLEST_PVALUE) if measured.shows_model else 1.0
    is_within = within <= question.alpha < farther
    details: dict[str, Any] = {
        "tolerance": tolerance,
        "distance_low": interval.low,
        "distance_high": finite_or_none(interval.high),
        "within": is_within,
        "within_pvalue": within,
    }
    if measured.factor is not None:
        details |= {
            "inverse_temperature": measured.factor,
            "temperature": 1 / measured.factor if measured.factor else None,
        }
    kept = f"within {tolerance:g} of the model"
    if not is_within and farther > question.alpha:
        factor = _rows_factor(limits, interval.estimate, tolerance, question.alpha)
        if factor is not None and measured.shows_model:
            details["rows_needed"] = int(float(f"{factor * measured.n_samples:.2g}"))
        kept = f"undecided: {_why_undecided(measured, details.get('rows_needed'))}"
    evidence = Evidence(
        pvalue=farther,
        calibration="approximate",
        route="distance",
        components=[Component("farther", interval.estimate, farther), Component("within", interval.estimate, within)],
        effect=interval.estimate,
        effect_name="symmetric KL divergence from the model",
        details=details,
        notes=measured.notes,
        design_effect=1.0 if prepared.batches is None else limits.estimates.regressed.unit * measured.n_samples,
    )
    return question.result(evidence, prepared, kept=kept, rejected=f"farther than {tolerance:g} from the model")


def _why_undecided(measured: Measured, rows_needed: float | None) -> str:
    limits = measured.limits
    if not measured.shows_model:
        return f"the {NO_TRACE}"
    if limits.misfit is not None:
        return "the rows are not near an Ising model"
    if not limits.is_examined:
        return UNEXAMINED
    if not limits.is_bounded:
        return f"the {NO_PATTERN}"
    if rows_needed is not None:
        return f"about {rows_needed:,} rows would settle it"
    if math.isinf(limits.estimates.total.noise):
        return "too few effective rows to tell"
    return "too many cells are missing" if limits.least_share < 1 else "the distance is very near the tolerance"


def _rows_factor(limits: Limits, distance: float, tolerance: float, alpha: float) -> float | None:
    """How many times the rows would give a verdict with the usual power, if the distance is as estimated."""
    if limits.misfit is not None or not limits.is_bounded:
        return None
    seen = distance * limits.usual_share**2
    if distance > tolerance:
        needs = [(limits.estimates.regressed, seen, tolerance)]
    else:
        room = tolerance * max(limits.least_share, 0) ** 2
        needs = [(bound, min(seen, room), room) for bound in limits.upper_bounds()]
    factor = 1.25
    while not all(_is_settled(*need, factor, alpha) for need in needs):
        factor *= 1.1
        if factor > _MOST_ROWS_FACTOR:
            return None
    return factor


def _is_settled(found: Quadratic, truth: float, border: float, rows_factor: float, alpha: float) -> bool:
    margin = -ndtri(alpha) * math.sqrt(found.variance(border, rows_factor))
    return bool(margin + ndtri(_POWER) * math.sqrt(found.variance(truth, rows_factor)) <= abs(border - truth))
