"""Terms that the rows can hardly tell, because a pattern that would show their error is rare or never occurs."""

from typing import NamedTuple, Self

import numpy as np

from rayising.arrays import Array
from rayising.inference.distance.regressions import PRIOR_PRECISION, Regressions
from rayising.stats.quadratic import Folded

_ENOUGH_INFORMATION = 100.0
"""That of about six rows in a pair's rarest pattern."""
_RARE_SHARE = 0.1
"""With fewer rows than would give that much, a term counts as rare only if it has under this information a row."""
_MANY_ROWS = 15.0
"""A pattern that should occur this often does not fail to occur by chance."""
_CLEAR_Z = 5.0


class RareTerms(NamedTuple):
    """The masks are over `terms.once`."""

    faint: Array
    """Terms whose estimates are no more than noise, and a noise that no fold shows."""
    runaway: Array
    """Terms that only the prior bounds, because the data lack a pattern that the model often gives."""
    prior_variance: float
    """What the distance varies by, over the errors that the prior leaves open."""
    prior_pull: float
    """What the prior takes off the distance."""

    @classmethod
    def of(cls, fits: Regressions, deviations: Folded, n_samples: int) -> Self:
        terms = fits.terms
        information = 1 / fits.inverses.diagonal()
        is_rare = np.maximum(information, information[terms.mirrors]) < min(
            _ENOUGH_INFORMATION, _RARE_SHARE * n_samples
        )
        gradients = fits.joining.T @ np.vstack([deviations.value, deviations.influences]).T
        direction = fits.inverses.times(np.array(gradients[:, 0]))
        # Without the prior, one more Newton step would add this to each spin's part of the distance.
        step = PRIOR_PRECISION * fits.inverses.times(fits.errors)
        held_back, *by_fold = terms.by_spin(step[:, None] * gradients).T
        is_clear = held_back > np.maximum(_MANY_ROWS / n_samples, _CLEAR_Z * np.linalg.norm(by_fold, axis=0))
        runaway = is_rare & is_clear[terms.owners]
        runaway |= runaway[terms.mirrors]
        prior_variance = PRIOR_PRECISION * float(direction @ direction)
        return cls(
            (is_rare & ~runaway)[terms.once], runaway[terms.once], prior_variance, max(float(held_back.sum()), 0.0)
        )
