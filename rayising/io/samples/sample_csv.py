"""Samples as CSV, a strip of rows at a time."""

import numpy as np

from rayising.core.errors import InputError
from rayising.core.labels import are_names
from rayising.data.ranges import strip_depth, strips
from rayising.data.source import Source
from rayising.engine.storage import Location
from rayising.io.tables import as_text
from rayising.kernels.bits.packing import unpack

_CELLS = 2**23


def write_csv(source: Source, file: Location) -> None:
    """0, 1 and ?, under a header if the spins have labels."""
    if lost := [name for name in ("strata", "subjects") if getattr(source, name) is not None]:
        raise InputError(f"{file.name}: A .csv file would lose the {' and '.join(lost)}. Write .parquet instead.")
    with file.writing() as stream:
        if are_names(source.labels):
            names = [as_text(str(label)).replace('"', '""') for label in source.labels]
            stream.write((",".join(f'"{name}"' for name in names) + "\n").encode())
        for rows, (bits, observed, _) in strips(source, strip_depth(_CELLS // source.n_spins)):
            text = np.full((len(rows), 2 * source.n_spins), ord(","), np.uint8)
            text[:, ::2] = unpack(bits, len(rows)) + ord("0")
            text[:, -1] = ord("\n")
            if observed is not None:
                text[:, ::2][unpack(observed, len(rows)) == 0] = ord("?")
            stream.write(text.data.cast("B"))
