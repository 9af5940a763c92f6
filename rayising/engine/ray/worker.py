"""What an actor runs. This module travels by value and needs only the standard library, so a node may lack rayising."""

import hashlib
import importlib.metadata
import importlib.util
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

THREAD_LIMITS = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "RAYON_NUM_THREADS"), "1"
)
LIBRARIES = ("numpy", "scipy", "numba", "pyarrow", "rustworkx")
"""What results depend on, besides our own code."""


def library_versions() -> dict[str, str]:
    """Those of `LIBRARIES`, with "none" for one that is missing."""
    found = {name: next(iter(importlib.metadata.distributions(name=name)), None) for name in LIBRARIES}
    return {name: "none" if library is None else library.version for name, library in found.items()}


def installed_code() -> dict[str, bytes]:
    """The source files of the rayising that this process would import, if any."""
    spec = importlib.util.find_spec("rayising")
    if spec is None or spec.origin is None:
        return {}
    root = Path(spec.origin).parent
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in [*root.rglob("*.py"), *root.glob("*.pyi")]}


def code_fingerprint(code: dict[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(code.items())).encode()).hexdigest()[:16]


def _install(code: dict[str, bytes]) -> None:
    """Put the driver's code first on the path. Its folder is named by its content, so numba's cache there lasts."""
    root = Path(tempfile.gettempdir(), f"rayising-code-{os.getuid() if hasattr(os, 'getuid') else 0}")
    root.mkdir(0o700, exist_ok=True)
    if hasattr(os, "getuid") and root.lstat().st_uid != os.getuid():
        root = Path(tempfile.mkdtemp(prefix="rayising-code-"))
    if not (folder := root / code_fingerprint(code)).exists():
        draft = Path(tempfile.mkdtemp(dir=root))
        for name, source in code.items():
            (path := draft / "rayising" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        try:
            draft.rename(folder)
        except OSError:  # Another actor on this node came first.
            shutil.rmtree(draft)
    sys.path.insert(0, str(folder))
    for name in [name for name in sys.modules if name.partition(".")[0] == "rayising"]:
        del sys.modules[name]


class Actor:
    """Holds one task at a time. It has no other state, so any actor can stand in for a lost one."""

    runner: Any = None
    courier: Any = None

    def prepare(
        self, code: dict[str, bytes] | None, environment: dict[str, str], paths: list[str], courier: Any = None
    ) -> tuple[str, dict[str, str]]:
        """Take on the driver's settings and code, and report (this node's name, its library versions)."""
        self.courier = courier
        os.environ.update(environment | THREAD_LIMITS)
        sys.path += [path for path in paths if path not in sys.path]
        if code is not None and code != installed_code():
            _install(code)
        return platform.node(), library_versions()

    def load(self, serialized: Any) -> None:
        """Replace the task; None frees it."""
        serialization = importlib.import_module("rayising.engine.ray.serialization")
        self.runner = serialized and serialization.Runner(serialized, self.courier)

    def run(self, start: int, stop: int, serialized: Any = None) -> Any:
        if serialized is not None:
            self.load(serialized)
        return self.runner(range(start, stop))
