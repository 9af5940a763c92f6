"""How every kernel is compiled and cached."""

import logging
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

from rayising.kernels.base.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_FEATURES = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES


def cpu_has(feature: str) -> bool:
    """Whether the CPU that numba compiles for has an LLVM feature, such as "avx2"."""
    return f"+{feature}" in _FEATURES.split(",")


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Says once what the wait is."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("rayising."):
            self.said = True
            logging.getLogger("rayising").warning("rayising: compiling kernels for this CPU. Later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


@cache
def _fingerprint(module: str) -> int:
    """A checksum of a kernel module, given by its full name, and of the kernel modules that it imports."""
    source = Path(__file__).parents[3].joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    checksum = zlib.crc32(source)
    for imported in re.findall(rb"^from (rayising\.kernels\.\w+\.\w+) import", source, re.MULTILINE):
        checksum = zlib.crc32(_fingerprint(imported.decode()).to_bytes(4), checksum)
    return checksum


def compiled(*signatures: Any, cache: bool = True, **options: Any) -> Callable[[Function], Function]:
    """`kernel` with numba options, or with fixed signatures (compiled on import, and never again)."""

    def decorate(function: Function) -> Function:
        # numba's cache sees edits to the defining file only, and is filed by qualified name.
        function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
        jit: Any = numba.njit
        dispatcher = jit(**{"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options})(function)
        if numba.config.DISABLE_JIT:
            return function
        if cache:
            dispatcher._cache = KernelCache(function)
        for signature in signatures:
            dispatcher.compile(signature)
        if signatures:
            dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return decorate


kernel = compiled()
"""Compile on first call: cached on disk, without the GIL, without fast-math."""

reordered = compiled(fastmath={"reassoc", "contract"})
"""A kernel whose float sums may be reordered, so that they vectorise. It must decide no spin."""

shared = cast(Callable[[Function], Function], register_jitable)
"""A formula that kernels call on numbers, and Python on arrays."""

helper = compiled(cache=False, no_cpython_wrapper=True, forceinline=True)
"""A small function for use inside kernels only. Calling it from Python is not possible."""


def readable(dtype: Any, ndim: int, layout: str = "C") -> Any:
    """The signature type of an array that a kernel only reads; it accepts writable arrays too."""
    return numba.types.Array(dtype, ndim, layout, readonly=True)


typed = cast(Callable[[Any], int], np.int64)
"""An integer constant as a plain int64. numba would compile each callee once more for the literal value."""
