"""The power that the independence and identity tests promise, given `epsilon` and the class's bounds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from rayising.api.planning import checked_promise
from rayising.api.verdict import Question
from rayising.core.errors import InputError, check_count
from rayising.data.source import Source
from rayising.sampling.stream import Stream
from rayising.stats.evidence import Evidence
from rayising.theory.alternatives import Bounds, default_hypotheses
from rayising.theory.detection import ROWS_PER_FOLD

MAX_STREAM_NANOSECONDS = 3.6e12
"""An open-ended stream is drawn only if that is about an hour's work for one core, going by the model alone."""


@dataclass(frozen=True)
class Guarantee:
    """The data with their length settled, and whether the power is proved: None if no alternative was stated."""

    source: Source
    met: bool | None
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        question: Question,
        source: Source,
        bounds: Bounds,
        epsilon: float | None,
        power: float,
        hypotheses: int | None,
    ) -> Self:
        algorithm = bounds.algorithm(question.method)
        if hypotheses is not None and algorithm != "learn-then-test":
            raise InputError(f'hypotheses= belongs to method="learn-then-test", not to "{question.method}".')
        notes = (f"A field is allowed, so {algorithm} was run in place of {question.method}.",) * (
            algorithm != question.method
        )
        if epsilon is None:
            return cls(source, None, notes)
        promise = checked_promise(question.test, question.method, bounds, epsilon, question.alpha, power, hypotheses)
        needed, notes = promise.sample_size(), notes + promise.notes
        if isinstance(source, Stream) and source.length is None:
            source = _of_length(source, needed)
        if source.has_missing or source.strata is not None or source.rows == "time-series":
            return cls(source, False, (*notes, "Power is proved only for complete, independent rows without strata."))
        short = f"Power {power:g} against epsilon = {epsilon:g} is proved from {needed:,} rows."
        return cls(source, source.n_samples >= needed, notes + (short,) * (source.n_samples < needed))

    def backing(self, general: Callable[[], Evidence], localization: Callable[[], Evidence]) -> Evidence:
        """A general method has no proof of power, so where one is promised, localization takes half of alpha."""
        if not self.met:
            return general()
        if not self.source.stored:
            return localization().noting("To keep the guarantee on one pass of the stream, localization was run.")
        proved, usual = localization(), general()
        own = [component._replace(name="localization") for component in proved.components]
        return replace(
            usual,
            pvalue=min(1.0, 2 * min(usual.pvalue, proved.pvalue)),
            components=[*own, *usual.components] if proved.pvalue < usual.pvalue else [*usual.components, *own],
            calibration="approximate" if usual.calibration == "approximate" else "bound",
            mc_error=0.0 if proved.pvalue < usual.pvalue else 2 * usual.mc_error,
        ).noting("To keep the guarantee localization was run too, and the smaller p-value was doubled.")


def n_hypotheses(test: str, bounds: Bounds, n_samples: int, hypotheses: int | None) -> int:
    """The user's number, or the paper's as far as that leaves each fold a few rows."""
    if hypotheses is not None:
        return check_count("hypotheses", hypotheses)
    return max(1, min(default_hypotheses(test, bounds), n_samples // (2 * ROWS_PER_FOLD)))


def _of_length(stream: Stream, needed: int) -> Stream:
    nanoseconds = needed * (stream.sampler.cost + stream.n_spins**2 / 8000)
    if nanoseconds > MAX_STREAM_NANOSECONDS:
        raise InputError(
            f"This guarantee needs {needed:,} samples, roughly {nanoseconds / 3.6e12:,.2g} core-hours, which is out "
            "of reach for a stream without a length. Raise epsilon, tighten the bounds or compare methods with "
            "`rayising plan`. To draw them anyway, give the stream that length."
        )
    return replace(stream, length=needed)
