"""Accept data in whatever form users hold it."""

from typing import Any

from rayising.values.samples import Samples
from rayising.values.source import Source


def as_samples(data: Any, **options: Any) -> Samples:
    """Samples from an array."""
    return Samples.from_numpy(data, **options)


def as_source(data: Any) -> Source:
    return data if hasattr(type(data), "block") else as_samples(data)
