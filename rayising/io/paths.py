"""Files by local path or `pyarrow.fs` URI, and errors that name them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import pyarrow as pa
from pyarrow import fs

from rayising.core.errors import InputError
from rayising.engine.remote import connect
from rayising.engine.storage import Location

PathLike: TypeAlias = str | os.PathLike[str]


def locate(path: PathLike) -> Location:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    name = os.fspath(path)
    if not re.match(r"[a-zA-Z][\w+.-]+://", name):
        return Location(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(name)), name)
    with blaming(name):
        system, inner = connect(name)
    return Location(system, inner, name)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what goes wrong with a file into an `InputError` that starts with its name."""
    try:
        yield
    except MemoryError:
        raise
    except (InputError, OSError, pa.ArrowException) as error:
        raise InputError(f"{name}: {error}") from None


def companions(file: Location) -> list[Location]:
    """The other files that are read along with this one."""
    return [file.beside(".bim"), file.beside(".fam")] if file.suffix == ".bed" else []


def check_not_input(output: PathLike, *inputs: PathLike | None) -> None:
    """Refuse an output that is one of the inputs, by whatever path or link, before any work is done."""
    target = locate(output)
    for given in (locate(path) for path in inputs if path is not None):
        for file in (given, *companions(given)):
            if target.is_same(file):
                raise InputError(f"Writing {target.name} would destroy the input {file.name}. Give -o another name.")
