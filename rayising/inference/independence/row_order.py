"""What a test may assume of the rows, when the user has not said or has said that they are a time series."""

from collections.abc import Callable

from rayising.core.errors import Refusal
from rayising.data.loading import load
from rayising.data.source import Source
from rayising.inference.independence.permutation import MAX_PERMUTED_SPINS
from rayising.inference.prepare import SAY_INDEPENDENT, Prepared
from rayising.stats.evidence import Evidence
from rayising.stats.order.circular_shift import end_point_mismatch

_SAY_STRATA = "If they come in groups, such as sessions or sites, give strata= (--strata)."


def under_each_reading(test: Callable[[Source], Evidence], prepared: Prepared, *, alpha: float, seed: int) -> Evidence:
    """Run a test that has a time-series form. Rows that look ordered get a verdict only if both readings agree."""
    data = prepared.data
    if data.rows == "time-series":
        shifted = test(data)
        if shifted.pvalue <= alpha and _drifts(data, seed, declared=True):
            raise Refusal(
                f"Shifting the series gives p = {shifted.pvalue:.3g}, but their two ends differ, as with a trend or a "
                f"very slow wave, and shifts are then not valid. Test a steady stretch. {_SAY_STRATA}"
            )
        return shifted
    if not prepared.ordered:
        return test(data)
    permuted = test(data)
    readings = f"Neighbouring rows depend on each other. Read as independent draws they give p = {permuted.pvalue:.3g}"
    if data.n_spins > MAX_PERMUTED_SPINS:
        raise Refusal(f"{readings}; a time series may have at most {MAX_PERMUTED_SPINS:,} spins. {SAY_INDEPENDENT}")
    shifted = test(load(data).replace(rows="time-series"))
    readings += f", and as a time series p = {shifted.pvalue:.3g}."
    if (permuted.pvalue <= alpha) != (shifted.pvalue <= alpha):
        raise Refusal(f'{readings} {SAY_INDEPENDENT} If they follow in time, say rows="time-series". {_SAY_STRATA}')
    if shifted.pvalue <= alpha and _drifts(data, seed, declared=False):
        raise Refusal(
            f"{readings} The second is not to be trusted, as the two ends of the series differ. "
            f'{SAY_INDEPENDENT} {_SAY_STRATA} If they follow in time without a trend, say rows="time-series".'
        )
    return max(shifted, permuted, key=lambda evidence: evidence.pvalue).noting(f"{readings} The larger is reported.")


def _drifts(data: Source, seed: int, *, declared: bool) -> bool:
    pvalue, slow = end_point_mismatch(data, seed)
    return pvalue <= (0.001 if declared and not slow else 0.05)
