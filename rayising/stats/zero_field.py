"""The check that data could come from a model with no field, in which every spin is a fair coin."""

from typing import Any

import numpy as np
from scipy.special import betainc

from rayising.arrays import Floats
from rayising.core.errors import Refusal
from rayising.core.labels import Labels
from rayising.scan.margins import Margins
from rayising.stats.multiplicity import bonferroni


def binomial_tail(count: Any, k: Any, moment: float) -> Floats:
    """The probability that a sign with mean `moment` is +1 in at least `count` of k samples."""
    return np.where(count > 0, betainc(np.maximum(count, 1), k - count + 1, (1 + moment) / 2), 1.0)


def biased_spin(margins: Margins, risk: float) -> int | None:
    """The spin that is most clearly not a fair coin. With no field there is none, except with probability `risk`."""
    pvalues = 2 * binomial_tail(margins.total - margins.rarer, margins.total, 0.0)
    worst = int(np.argmin(pvalues))
    return worst if bonferroni(pvalues)[worst] <= risk else None


def require_zero_field(margins: Margins, labels: Labels, *, risk: float, what: str, advice: str) -> None:
    """Refuse data with a biased spin. `what` names the method or option that assumes a zero field."""
    if (u := biased_spin(margins, risk)) is not None:
        raise Refusal(
            f"Spin {labels[u]!r} is +1 in {margins.ones[u]:,} of {margins.total[u]:,} rows, but {what} assumes zero "
            f"field, in which every spin is a fair coin. {advice}"
        )
