"""Files by local path or `pyarrow.fs` URI: reading them with clear errors, and replacing them whole."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
from pyarrow import fs

from rayising.core.errors import InputError
from rayising.engine.storage import drafted

PathLike: TypeAlias = str | os.PathLike[str]


class File(NamedTuple):
    """A place on some file system. `name` is how the user wrote it."""

    system: Any
    path: str
    name: str

    def open(self) -> Any:
        return self.system.open_input_file(self.path)

    def stamp(self) -> tuple[int, int]:
        """The size and time of an existing file, which tell whether it has been replaced."""
        info = self.system.get_file_info(self.path)
        if info.type == fs.FileType.NotFound:
            raise InputError("There is no such file.")
        if info.type != fs.FileType.File:
            raise InputError(f"This is a {'folder' if info.type == fs.FileType.Directory else 'pipe'}, not a file.")
        return info.size, info.mtime_ns

    def starts_with(self, magic: bytes) -> bool:
        with self.open() as stream:
            return bool(stream.read(len(magic)) == magic)

    def beside(self, suffix: str) -> "File":
        """The file of the same name with another ending."""
        return File(self.system, *(os.path.splitext(text)[0] + suffix for text in (self.path, self.name)))

    def companions(self) -> list["File"]:
        """The other files that are read along with this one."""
        return [self.beside(".bim"), self.beside(".fam")] if self.suffix == ".bed" else []

    def is_same(self, other: "File") -> bool:
        """Whether the two are one file. Two stores of one kind count as one, as their options may differ."""
        if self.is_local and other.is_local:
            return os.path.exists(self.path) and os.path.exists(other.path) and os.path.samefile(self.path, other.path)
        return self.system.type_name == other.system.type_name and self.path == other.path

    def ending(self, *allowed: str) -> str:
        """The ending of a file to be written, which must be one of these."""
        if self.suffix not in allowed:
            raise InputError(f"{self.name}: The name must end in {' or '.join(allowed)}.")
        return self.suffix

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.path)[1].lower()

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)


def locate(path: PathLike) -> File:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not a {type(path).__name__}.")
    name = os.fspath(path)
    if not re.match(r"[a-zA-Z][\w+.-]+://", name):
        return File(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(name)), name)
    with blaming(name):
        system, inner = fs.FileSystem.from_uri(name)
    return File(system, inner, name)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what goes wrong with a file into an `InputError` that starts with its name."""
    try:
        yield
    except MemoryError:
        raise
    except (InputError, OSError, pa.ArrowException) as error:
        raise InputError(f"{name}: {error}") from None


@contextmanager
def replacing(file: File) -> Iterator[Any]:
    """An output stream whose bytes become the file only if the block succeeds.

    A local file is renamed into place. An object store has no rename, so the file is finished on local disk first.
    """
    if not file.is_local:
        with tempfile.TemporaryDirectory() as folder:
            with pa.OSFile(spool := os.path.join(folder, "upload"), "wb") as stream:
                yield stream
            fs.copy_files(spool, file.path, destination_filesystem=file.system)
        return
    target = Path(file.path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{file.name} cannot be written: it is a folder or a device. Name a file.")
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(drafted(target))
        except OSError as error:
            raise InputError(f"{file.name} cannot be written: {error.strerror} ({target.parent}).") from None
        yield stack.enter_context(pa.OSFile(str(draft), "wb"))


def check_not_input(output: PathLike, *inputs: PathLike | None) -> None:
    """Refuse an output that is one of the inputs, by whatever path or link, before any work is done."""
    target = locate(output)
    for given in (locate(path) for path in inputs if path is not None):
        for file in (given, *given.companions()):
            if target.is_same(file):
                raise InputError(f"Writing {target.name} would destroy the input {file.name}. Give -o another name.")
