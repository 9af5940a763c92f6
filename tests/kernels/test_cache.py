"""A kernel cache that is damaged or cannot be written costs time, and nothing else."""

import numba
import pytest
from numba.core import caching

from rayising.kernels.base import cache


def doubled(x):
    return 2 * x


def hits():
    """Run the kernel as a new process would, and count how often it was found in the cache."""
    dispatcher = numba.njit(doubled)
    dispatcher._cache = cache.KernelCache(doubled)
    assert dispatcher(21) == 42
    return dispatcher.stats.cache_hits.total()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def test_a_damaged_entry_is_compiled_again(tmp_path):
    assert (hits(), hits()) == (0, 1)
    (file,) = tmp_path.rglob("*.nbc")
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]):
        file.write_bytes(damaged)
        assert (hits(), hits()) == (0, 1)


def test_kernels_run_with_no_writable_folder(monkeypatch, caplog):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    monkeypatch.setattr(cache.Path, "write_bytes", refuse)
    cache._say_unsaved.cache_clear()
    assert (hits(), hits()) == (0, 0)
    assert caplog.text.count("Set NUMBA_CACHE_DIR") == 1
