"""Accept data in whatever form users hold it."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rayising.core.errors import InputError
from rayising.core.labels import ColumnNumbers
from rayising.core.model import IsingModel
from rayising.data.constants import may_be_tick_boxes
from rayising.data.loading import load
from rayising.data.samples import Samples
from rayising.data.source import Source


def as_samples(data: Any, *, labels: Iterable[object] | None = None, **options: Any) -> Samples:
    """Samples from an array, a data frame, a sparse matrix, a dimod sample set, a dict of counts, or other samples.

    Every test does this by itself; call it to give options.

    Parameters
    ----------
    data
        A table with one row a sample, and one column a spin.
    labels
        The names of an array's columns.
    **options
        Those of `read_samples` that do not concern a file. `counts`, `strata` and `subjects` may also be arrays with
        one value a row.

    Returns
    -------
    Samples
        The cells as bits, with their labels and what is known of the rows.

    Examples
    --------
    >>> table = {"a": ["y", "n", "y"], "b": [1, 0, None], "times": [5, 2, 1]}
    >>> as_samples(table, counts="times")
    Samples(8 rows x 2 spins)
    """
    _refuse_other_things(data)
    labels = labels if labels is None or isinstance(labels, Sequence) else list(labels)
    if type(data) is np.ndarray and data.dtype.kind in "biuf" and options.keys() <= {"rows"}:
        try:
            samples = Samples.from_numpy(data, labels=labels, **options)
            if not may_be_tick_boxes(samples).any():
                return samples
        except InputError:
            pass  # The general reader is slower, but says which column is at fault and which option would help.
    from rayising.io.options import FOR_SOME_FILES, Options
    from rayising.io.samples.formats import from_samples
    from rayising.io.samples.memory import from_object
    from rayising.io.samples.postprocess import finished

    checked = Options.checked(options)
    if _is_source(data):
        samples = load(data) if labels is None else load(data).replace(labels=labels)
        was_numbered = isinstance(samples.labels, ColumnNumbers)
        samples = from_samples(samples, checked)
    else:
        checked.refuse(FOR_SOME_FILES, "arrays and data frames")
        was_numbered = False
        samples = from_object(data, checked, labels)
    if isinstance(samples.labels, ColumnNumbers) and not was_numbered:  # Only a file's columns keep their numbers.
        samples = samples.replace(labels=None)
    return finished(samples, checked)


def as_source(data: Any) -> Source:
    """The data as they are if they can be read block by block, and otherwise as samples."""
    return data if _is_source(data) else as_samples(data)


def _is_source(data: Any) -> bool:
    """Judged by the class, as a stream without a length cannot give all its attributes."""
    return hasattr(type(data), "block")


def _refuse_other_things(data: Any) -> None:
    if isinstance(data, IsingModel) or hasattr(type(data), "quadratic"):
        raise InputError("Expected samples, not a model. Draw some with sample(model, n_samples).")
    if isinstance(data, str | os.PathLike):
        raise InputError(f"Expected samples, not a path. Read the file with read_samples({os.fspath(data)[:200]!r}).")


def check_model(model: object) -> IsingModel:
    if not isinstance(model, IsingModel):
        raise InputError(f"Expected an IsingModel, not a {type(model).__name__}. See read_model and from_dimod.")
    return model
