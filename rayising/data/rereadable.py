"""Where a source is kept while a method reads it more than once: as it is, in memory, or in a spool."""

from rayising.core.errors import InputError
from rayising.data.loading import load
from rayising.data.ranges import is_small, n_bytes
from rayising.data.samples import Samples
from rayising.data.source import Source
from rayising.data.spool import spool
from rayising.data.views import View

MAX_STREAMED_SPINS = 2048
"""Up to here a stream is added up as it is drawn. A wider one is stored first."""
LOAD_BYTES = 2**26
"""A larger copy goes to a spool. In memory it would be sent to the workers again, and stay in their object store."""
HELD_BYTES = 2**28
"""The most bits that a method which takes its data whole brings into memory."""


def make_rereadable(source: Source) -> Source:
    """The source as the scan will read it. Only a long stream of few spins stays a stream, drawn at every pass."""
    if source.stored or (source.n_spins <= MAX_STREAMED_SPINS and not is_small(source)):
        return source
    return copied(source)


def stored(source: Source) -> Source:
    """The source in a form from which any block can be read, at no extra cost."""
    return source if source.stored else copied(source)


def copied(source: Source) -> Source:
    """The source, read or drawn once into memory or, past LOAD_BYTES, into a spool."""
    return load(source) if _plane_bytes(source) <= LOAD_BYTES else spool(source)


def held_if_small(source: Source) -> Source:
    """A small source in memory, which saves time. Of a large one, even in memory, views will make no copies."""
    if is_small(source):
        return load(source)
    return View(source) if isinstance(source, Samples) else source


def held(source: Source, advice: str = "") -> Samples:
    """The source in memory, for a route that takes its data whole, as resampling does."""
    if type(source) is View:
        source = source.source
    if not (isinstance(source, Samples) or _plane_bytes(source) <= HELD_BYTES):
        raise InputError(
            f"This method holds its data in memory, and takes at most {HELD_BYTES // 2**20} MiB from a file or a "
            f"stream, but {source.n_samples:,} rows of {source.n_spins:,} spins are more. {advice}".strip()
        )
    return load(source)


def _plane_bytes(source: Source) -> int:
    return n_bytes(source) * (1 + source.has_missing)
