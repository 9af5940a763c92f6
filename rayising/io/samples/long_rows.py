"""The rows of a long table: their order, and the samples that have no line."""

import csv
import re
from typing import Any

import numpy as np

from rayising.arrays import Array, Integers
from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.core.seeds import derive
from rayising.io.options import Options
from rayising.io.paths import blaming, locate
from rayising.io.samples.groups import are_dates, as_key
from rayising.io.samples.values import canonical
from rayising.io.text.streams import decoded, lines_in, unpacked


def row_of_each(
    samples: list[Any], by_line: Array, is_complete: bool, column: object, options: Options
) -> tuple[Integers, int]:
    """Each sample's row, and the number of rows. `by_line` holds each line's index into `samples`."""
    listed = options.all_samples
    if isinstance(listed, str | tuple):
        return _in_list(samples, _read_list(listed, column, options) if isinstance(listed, str) else list(listed))
    places = np.arange(len(samples))
    is_by_sample = np.count_nonzero(np.diff(by_line)) < len(samples)
    if not (is_complete or is_by_sample or _have_own_order(samples)):
        # Samples with many events would come first, and tests would take that for memory.
        places = np.argsort(sorted(places.tolist(), key=lambda at: _natural(str(samples[at]))))
    if listed is None or listed == len(samples):
        return places, len(samples)
    if not len(samples) < listed < 2**31:
        raise InputError(f"all_samples is {listed:,}, but must be from the table's {len(samples):,} to 2 billion.")
    if all(isinstance(sample, int) and 0 <= sample <= listed for sample in samples):
        numbers = np.array(samples)  # Numbers with gaps, such as those of time bins, say where the empty rows are.
        if len(samples) <= np.ptp(numbers) < listed:
            return numbers - (numbers.min() > 0), listed
    if options.rows == "time-series":
        raise InputError(f"A time series needs the place of each empty sample. List them all in {say('all_samples')}.")
    scattered = np.random.default_rng(derive(0, "empty samples")).choice(listed, len(samples), replace=False)
    return np.sort(scattered)[places], listed


def _have_own_order(samples: list[Any]) -> bool:
    return all(isinstance(canonical(sample), float) for sample in samples) or are_dates(samples)


def _natural(name: str) -> list[tuple[str, int, str]]:
    """A key under which s9 comes before s10."""
    return [(text, len(digits), digits) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def _in_list(samples: list[Any], listed: list[Any]) -> tuple[Integers, int]:
    places = {str(as_key(name)): at for at, name in enumerate(listed)}
    if len(places) < len(listed):
        raise InputError("all_samples names a sample more than once.")
    if unlisted := [repr(sample) for sample in samples if str(sample) not in places]:
        raise InputError(f"all_samples must name every sample, but lacks {some(unlisted)}.")
    return np.array([places[str(sample)] for sample in samples]), len(listed)


def _read_list(path: str, column: object, options: Options) -> list[str]:
    """One name a line. A first line that is the label of the samples' column is a header."""
    file = locate(path)
    with blaming(file.name):
        file.stamp()
        with unpacked(file) as stream, decoded(stream, options.encoding) as text:
            try:
                rows = [row for row in csv.reader(lines_in(text), delimiter="\t") if "".join(row).strip()]
            except csv.Error as error:
                raise InputError(f"This is not a list of samples, one a line: {error}.") from None
    names = [row[0] for row in rows]
    return names[1:] if names and canonical(names[0]) == canonical(column) else names
