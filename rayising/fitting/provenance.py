"""A fitted model's memory of its fit, and of its rows in whatever order they come back."""

from functools import partial
from typing import Any

import numpy as np

from rayising.arrays import Words, frozen
from rayising.core.errors import InputError
from rayising.core.labels import Labels, match
from rayising.core.model import FIT, FITTED_TO, IsingModel
from rayising.core.seeds import derive
from rayising.data.ranges import read_range, sample_ranges
from rayising.data.source import Source
from rayising.engine.run import Summary, add, fold
from rayising.kernels.bits.hashing import weighted_sums
from rayising.kernels.bits.packing import unpack

_WHAT_TO_ASK = (
    "To ask whether a pairwise model is enough, use fit_test (rayising test fit). To ask whether two sets of rows have "
    "one source, use two_sample_test (rayising test two-sample)."
)


def fingerprint(data: Source, labels: Labels) -> dict[str, Any]:
    """The number of complete rows and the sum of their hashes, with the spins taken in the order of `labels`."""
    places = match(data.labels, labels, "the data", "the model")
    keys = np.array([derive(0, "fingerprint", place) for place in places], np.uint64)
    starts = sample_ranges(data, data.n_spins)
    n_rows, checksum = fold(partial(_hash_rows, data, starts, keys), add, len(starts), "fingerprint")["sums"]
    return {"n_samples": int(n_rows), "checksum": f"{int(checksum):016x}"}


def _hash_rows(data: Source, starts: range, keys: Words, index: int) -> Summary:
    bits, observed, n_rows = read_range(data, starts, index)
    hashes = weighted_sums(frozen(bits), frozen(keys))[:n_rows]
    if observed is not None:
        hashes = hashes[unpack(np.bitwise_and.reduce(observed, keepdims=True), n_rows)[:, 0] > 0]
    for _ in range(2):  # Unmixed, the sum would see only the columns' totals.
        hashes = (hashes ^ (hashes >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return {"sums": np.array([len(hashes), hashes.sum()], np.uint64)}


def remember(model: IsingModel, summary: dict[str, Any], data: Source) -> None:
    """Record in the model how it was fitted, and to which rows."""
    model.info.update({FIT: summary, FITTED_TO: fingerprint(data, data.labels)})


def refuse_if_fitted_to(model: IsingModel, data: Source) -> None:
    """Raise if `fit` made the model from these rows. They are read only if their number allows it."""
    if not isinstance(known := model.info.get(FITTED_TO), dict) or not known.get("n_samples"):
        return
    spare = data.n_samples - known["n_samples"]
    if (spare == 0 or (spare > 0 and data.has_missing)) and fingerprint(data, model.labels) == known:
        raise InputError(
            "The model was fitted to these same rows, so it is closer to them than their true source is, and the "
            f"identity test's p-value would be wrong. {_WHAT_TO_ASK}"
        )


def fitted_notes(model: IsingModel) -> tuple[str, ...]:
    """What a test against this model must say if the model is an estimate."""
    if not isinstance(summary := model.info.get(FIT), dict):
        return ()
    note = (
        "The model is an estimate, and this test takes it as exact: other rows from the same source tend to reject "
        f"it, and rows that it was fitted to tend to keep it. {_WHAT_TO_ASK}"
    )
    if failure := summary.get("failure"):
        return note, f"The model does not reproduce the data that it was fitted to: {failure}."
    return (note,)


def fitted_distance_notes(model: IsingModel) -> tuple[str, ...]:
    """What a distance from this model must say if the model is an estimate."""
    if not isinstance(model.info.get(FIT), dict):
        return ()
    return ("The model is an estimate, so even its own source lies some way from it.",)
