"""numba's cache of compiled kernels, made safe against damage, races and folders that cannot be written.

This module alone uses numba's caching classes, which are not public. Check it when numba is upgraded.
"""

import hashlib
import logging
import os
import pickle
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.serialize import dumps

_DIGEST_BYTES = 32


class _Entries:
    """One file for each signature and CPU, which starts with its checksum.

    With no index, processes that compile at once cannot mix up their entries. They are read from any of `folders`, and
    written to the first.
    """

    def __init__(self, folders: list[Path], prefix: str, stamp: object) -> None:
        self.folders = folders
        self.prefix = prefix
        self.version = numba.__version__, stamp

    def _name(self, key: object) -> str:
        return f"{self.prefix}.{hashlib.sha256(repr((self.version, key)).encode()).hexdigest()[:16]}.nbc"

    def load(self, key: object) -> Any:
        name = self._name(key)
        for folder in self.folders:
            with suppress(OSError, ImportError, AttributeError):
                content = (folder / name).read_bytes()
                if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
                    saved_key, compiled = pickle.loads(content[_DIGEST_BYTES:])
                    if saved_key == key:
                        return compiled
        return None

    def save(self, key: object, compiled: object) -> None:
        content = dumps((key, compiled))
        draft = self.folders[0] / f"{secrets.token_hex(8)}.tmp"
        try:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
            os.replace(draft, self.folders[0] / self._name(key))
        finally:
            draft.unlink(missing_ok=True)


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The last resort, where numba would refuse to define the kernel."""

    def ensure_cache_path(self) -> None:
        pass


class _Implementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Unless NUMBA_CACHE_DIR is set, it also reads what was compiled beside a package that is now read-only."""

    _impl_class = _Implementation

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        folders = [Path(self.cache_path)]
        if not numba.config.CACHE_DIR:
            folders.append(Path(function.__code__.co_filename).with_name("__pycache__"))
        self._cache_file = _Entries(folders, self._impl.filename_base, self._impl.locator.get_source_stamp())

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError:
            _say_unsaved()


@cache
def _say_unsaved() -> None:
    logging.getLogger("rayising").warning(
        "rayising: the kernels cannot be saved, so each run compiles them. Set NUMBA_CACHE_DIR to a writable folder."
    )
