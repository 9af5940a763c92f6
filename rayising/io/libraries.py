"""What the readers that call another library share."""

import importlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.engine.storage import Location
from rayising.io.questions import Unsettled
from rayising.io.text.streams import unpacked

_COMPRESSED = (".gz", ".bgz", ".bz2", ".xz", ".zst", ".lz4", ".zip")


def optional(module: str, extra: str) -> Any:
    """A module that a plain install lacks."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"This needs the package {module}. Install it with: pip install 'rayising[{extra}]'") from None


def format_ending(file: Location) -> str:
    """The ending that names the file's format, which comes before that of any compression."""
    return PurePosixPath(PurePosixPath(file.path).stem).suffix.lower() if file.suffix in _COMPRESSED else file.suffix


@contextmanager
def local_path(file: Location, *, unpack: bool = True) -> Iterator[str]:
    """A path that any library can open: the file's own, or that of a copy if it is remote or compressed."""
    is_packed = unpack and file.suffix in _COMPRESSED
    if file.is_local and not is_packed:
        yield file.path
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"copy{format_ending(file) if is_packed else file.suffix}")
        with unpacked(file) if is_packed else file.open() as stream, path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield str(path)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Turn a library's complaint about a file into an `InputError`. Each has its own types, some just `Exception`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"This is not a whole {what}: {str(error)[:300] or type(error).__name__}") from None


def chosen_table(names: Sequence[str], wanted: str | None, noun: str) -> str:
    """The sheet or variable that the option `table` names, or the only one."""
    listed = some(map(repr, names), 12)
    if not names:
        raise InputError(f"There is no {noun} that holds a table.")
    if wanted is None and len(names) > 1:
        raise Unsettled(
            f"There is more than one {noun}: {listed}. Name one, as in {say('table', names[0])}.", table=names[0]
        )
    if wanted is not None and wanted not in names:
        raise InputError(f"No {noun} called {wanted!r} holds a table. There are: {listed}.")
    return names[0] if wanted is None else wanted
