"""The disjoint parts of the data that learn-then-test uses."""

from typing import NamedTuple

import numpy as np

from rayising.errors import InputError
from rayising.sampling.stream import Stream, gather
from rayising.scan.tiles import settled
from rayising.values.keys import numpy_generator
from rayising.values.source import ALIGNMENT, Source


class Folds(NamedTuple):
    """`held_out` is two sources of equal length, whose rows are paired within strata."""

    screening: Source
    learning: list[Source]
    held_out: tuple[Source, Source]


def split(source: Source, n_folds: int, seed: int) -> Folds:
    """Half the rows to learn from and half to test on, and the rows to screen.

    Stored rows may be sorted, so they are dealt at random; all of them are screened, which the union bound allows.
    A long stream is drawn only once, so it is cut into ranges, with a fifth for screening.
    """
    data = settled(source)
    if isinstance(data, Stream) and (fold := data.n_samples * 2 // 5 // n_folds // ALIGNMENT * ALIGNMENT):
        half = data.n_samples // 5 // ALIGNMENT * ALIGNMENT
        cuts = np.cumsum([0, half, half, *[fold] * n_folds]).tolist()
        first, second, *learning, rest = (
            data.part(range(*ends)) for ends in zip(cuts, [*cuts[1:], data.n_samples], strict=True)
        )
        return Folds(rest, list(learning), (first, second))
    data = gather(data)
    order = numpy_generator(seed, "folds").permutation(data.n_samples)
    learn, held = np.split(order, [data.n_samples // 2])
    strata = np.zeros(data.n_samples, np.int32) if data.strata is None else data.strata
    held = held[np.argsort(strata[held], kind="stable")]
    place = np.arange(len(held)) - np.searchsorted(strata[held], strata[held])
    seconds = np.flatnonzero(place % 2)
    if len(learn) < n_folds or not len(seconds):
        raise InputError(
            f"{data.n_samples:,} rows are too few to learn {n_folds:,} hypotheses on half of them and to pair "
            "the other half within strata. Ask for fewer hypotheses, or use another method."
        )
    plain = data.replace(strata=None, labels=None)
    folds: list[Source] = [plain.take(np.sort(rows)) for rows in np.array_split(learn, n_folds)]
    return Folds(data, folds, (plain.take(held[seconds - 1]), plain.take(held[seconds])))
