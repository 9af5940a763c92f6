"""Making a stream fit to be read more than once."""

from rayising.data.loading import load
from rayising.data.ranges import n_bytes
from rayising.data.source import Source
from rayising.data.spool import LOAD_BYTES, spool

MAX_STREAMED_SPINS = 2048
"""Up to here a stream is added up as it is drawn. A wider one is stored first."""
_SMALL_BYTES = 2**26


def make_rereadable(source: Source) -> Source:
    """The source as the scan will read it. Only a long stream of few spins stays a stream, good for one pass."""
    if source.stored or (source.n_spins <= MAX_STREAMED_SPINS and n_bytes(source) > _SMALL_BYTES):
        return source
    return load(source) if n_bytes(source) <= LOAD_BYTES else spool(source)
