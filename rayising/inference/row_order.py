"""What a test may assume of the rows, when the user has not said or has said that they are a time series."""

from collections.abc import Callable

from rayising.core.errors import Refusal
from rayising.data.loading import load
from rayising.data.source import Source
from rayising.inference.independence.permutation import MAX_PERMUTED_SPINS
from rayising.stats.evidence import Evidence
from rayising.stats.order.circular_shift import end_point_mismatch
from rayising.stats.order.serial import serially_dependent
from rayising.stats.order.sorting import is_sorted

_SORTED = "The rows are sorted by pattern, so they were read as independent draws."
_SAY_INDEPENDENT = 'If they are independent draws that were merely sorted, say rows="independent" (--rows independent).'
_SAY_STRATA = "If they come in groups, such as sessions or sites, give strata= (--strata)."


def _exchangeable(data: Source, seed: int) -> tuple[str, ...] | None:
    """The notes under which rows of unknown order pass as independent, or None if they do not."""
    if data.rows == "independent":
        return ()
    if data.n_samples >= 8 and is_sorted(data):
        return (_SORTED,)
    return None if serially_dependent(data, seed) else ()


def require_independent_rows(data: Source, what: str, seed: int) -> tuple[str, ...]:
    """For a test with no time-series form: refuse ordered rows, or return notes for the result."""
    if data.rows == "time-series":
        raise Refusal(f"The rows are a time series, but {what} needs independent rows. Thin them until they are.")
    if (notes := _exchangeable(data, seed)) is None:
        raise Refusal(
            f"Neighbouring rows depend on each other, but {what} needs independent rows. {_SAY_INDEPENDENT} "
            "If they are a time series, thin them until they are independent."
        )
    return notes


def under_each_reading(test: Callable[[Source], Evidence], data: Source, *, alpha: float, seed: int) -> Evidence:
    """Run a test that has a time-series form. Rows that look ordered get a verdict only if both readings agree."""
    if data.rows == "time-series":
        shifted = test(data)
        if shifted.pvalue <= alpha and _drifts(data, seed, declared=True):
            raise Refusal(
                f"Shifting the series gives p = {shifted.pvalue:.3g}, but their two ends differ, as with a trend or a "
                f"very slow wave, and shifts are then not valid. Test a steady stretch. {_SAY_STRATA}"
            )
        return shifted
    if (notes := _exchangeable(data, seed)) is not None:
        return test(data).noting(*notes)
    permuted = test(data)
    readings = f"Neighbouring rows depend on each other. Read as independent draws they give p = {permuted.pvalue:.3g}"
    if data.n_spins > MAX_PERMUTED_SPINS:
        raise Refusal(f"{readings}; a time series may have at most {MAX_PERMUTED_SPINS:,} spins. {_SAY_INDEPENDENT}")
    shifted = test(load(data).replace(rows="time-series"))
    readings += f", and as a time series p = {shifted.pvalue:.3g}."
    if (permuted.pvalue <= alpha) != (shifted.pvalue <= alpha):
        raise Refusal(f'{readings} {_SAY_INDEPENDENT} If they follow in time, say rows="time-series". {_SAY_STRATA}')
    if shifted.pvalue <= alpha and _drifts(data, seed, declared=False):
        raise Refusal(
            f"{readings} The second is not to be trusted, as the two ends of the series differ. "
            f'{_SAY_INDEPENDENT} {_SAY_STRATA} If they follow in time without a trend, say rows="time-series".'
        )
    return max(shifted, permuted, key=lambda evidence: evidence.pvalue).noting(f"{readings} The larger is reported.")


def _drifts(data: Source, seed: int, *, declared: bool) -> bool:
    pvalue, slow = end_point_mismatch(data, seed)
    return pvalue <= (0.001 if declared and not slow else 0.05)
