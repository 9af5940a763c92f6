"""The power that the independence and identity tests promise, given `epsilon` and the class's bounds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from rayising.core.errors import InputError, check_count
from rayising.inference.prepare import Prepared
from rayising.inference.question import Question
from rayising.sampling.stream import Stream
from rayising.stats.evidence import Evidence
from rayising.stats.multiplicity import bonferroni
from rayising.theory.alternatives import Bounds, default_hypotheses
from rayising.theory.detection import ROWS_PER_FOLD
from rayising.theory.distribution_sizes import checked_promise

MAX_STREAM_NANOSECONDS = 3.6e12
"""An open-ended stream is drawn only if that is about an hour's work for one core, going by the model alone."""


class Alternative(NamedTuple):
    """The options that state an alternative, as the user gave them."""

    bounds: Bounds
    epsilon: float | None
    power: float
    hypotheses: int | None

    def n_hypotheses(self, test: str, n_samples: int) -> int:
        """The user's number, or the paper's as far as that leaves each fold a few rows."""
        if self.hypotheses is not None:
            return check_count("hypotheses", self.hypotheses)
        return max(1, min(default_hypotheses(test, self.bounds), n_samples // (2 * ROWS_PER_FOLD)))


@dataclass(frozen=True)
class Guarantee:
    """The data with their length settled, and whether the power is proved: None if no alternative was stated."""

    prepared: Prepared
    met: bool | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, question: Question, prepared: Prepared, alternative: Alternative) -> Self:
        bounds, epsilon, power, hypotheses = alternative
        method = question.method.name
        algorithm = bounds.algorithm(method)
        if hypotheses is not None and algorithm != "learn-then-test":
            raise InputError(f'hypotheses= belongs to method="learn-then-test", not to "{method}".')
        notes: tuple[str, ...] = ()
        if algorithm != method:
            notes += (f"A field is allowed, so {algorithm} was run in place of {method}.",)
        if epsilon is None:
            return cls(prepared, None, notes)
        promise = checked_promise(question.test, method, bounds, epsilon, question.alpha, power, hypotheses)
        needed = promise.sample_size()
        notes += promise.notes
        if isinstance(prepared.data, Stream) and prepared.data.length is None:
            prepared = replace(prepared, data=_of_length(prepared.data, needed))
        data = prepared.data
        if data.has_missing or data.strata is not None or prepared.batches or prepared.thinned:
            return cls(prepared, False, (*notes, "Power is proved only for complete, independent rows without strata."))
        if data.n_samples < needed:
            notes += (f"Power {power:g} against epsilon = {epsilon:g} is proved from {needed:,} rows.",)
        return cls(prepared, data.n_samples >= needed, notes)

    def backing(self, general: Callable[[], Evidence], localization: Callable[[], Evidence]) -> Evidence:
        """A general method has no proof of power, so where one is promised, localization takes half of alpha."""
        if not self.met:
            return general()
        if not self.prepared.data.stored:
            return localization().noting("To keep the guarantee on one pass of the stream, localization was run.")
        proved = localization()
        usual = general()
        own = [component._replace(name="localization") for component in proved.components]
        return replace(
            usual,
            pvalue=float(bonferroni([usual.pvalue, proved.pvalue]).min()),
            components=[*own, *usual.components] if proved.pvalue < usual.pvalue else [*usual.components, *own],
            calibration="approximate" if usual.calibration == "approximate" else "bound",
            mc_error=0.0 if proved.pvalue < usual.pvalue else 2 * usual.mc_error,
        ).noting("To keep the guarantee localization was run too, and the smaller p-value was doubled.")


def _of_length(stream: Stream, needed: int) -> Stream:
    nanoseconds = needed * (stream.sampler.cost + stream.n_spins**2 / 8000)
    if nanoseconds > MAX_STREAM_NANOSECONDS:
        raise InputError(
            f"This guarantee needs {needed:,} samples, roughly {nanoseconds / 3.6e12:,.2g} core-hours, which is out "
            "of reach for a stream without a length. Raise epsilon, tighten the bounds or compare methods with "
            "`rayising plan`. To draw them anyway, give the stream that length."
        )
    return replace(stream, length=needed)
