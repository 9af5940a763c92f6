"""Files and folders on any `pyarrow.fs` file system. A file that is written here is either whole or absent."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import fs

from rayising.core.errors import InputError
from rayising.engine import remote


@dataclass(frozen=True)
class Location:
    """A file or folder, which need not exist. `name` is for messages: how the user wrote it, if they did."""

    system: Any
    path: str
    name: str = ""

    def __truediv__(self, child: str) -> "Location":
        """An entry of this folder. It is named by its path, so that its hash ignores how the folder was spelled."""
        path = f"{self.path.rstrip('/')}/{child}"
        return Location(self.system, path, path)

    def beside(self, suffix: str) -> "Location":
        """The file of the same name with another ending."""
        return Location(self.system, os.path.splitext(self.path)[0] + suffix, os.path.splitext(self.name)[0] + suffix)

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.path)[1].lower()

    def ending(self, *allowed: str) -> str:
        """The ending of a file to be written, which must be one of these."""
        if self.suffix not in allowed:
            raise InputError(f"{self.name}: The name must end in {' or '.join(allowed)}.")
        return self.suffix

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def is_same(self, other: "Location") -> bool:
        """Whether the two are one file. Two stores of one kind count as one, as their options may differ."""
        if self.is_local and other.is_local:
            return os.path.exists(self.path) and os.path.exists(other.path) and os.path.samefile(self.path, other.path)
        return self.system.type_name == other.system.type_name and self.path == other.path

    def _ask(self, call: Callable[..., Any], *arguments: Any) -> Any:
        """Make a short call to the file system."""
        if self.is_local:
            return call(*arguments)
        store = f"The {self.system.type_name} storage of {self.path.partition('/')[0] or self.path}"
        return remote.ask(store, partial(call, *arguments))

    def is_file(self) -> bool:
        return bool(self._ask(self.system.get_file_info, self.path).is_file)

    def stamp(self) -> tuple[int, int]:
        """The size and time of an existing file, which tell whether it has been replaced."""
        info = self._ask(self.system.get_file_info, self.path)
        if info.type == fs.FileType.NotFound:
            raise InputError("There is no such file.")
        if info.type != fs.FileType.File:
            raise InputError(f"This is a {'folder' if info.type == fs.FileType.Directory else 'pipe'}, not a file.")
        return info.size, info.mtime_ns

    def open(self) -> Any:
        return self._ask(self.system.open_input_file, self.path)

    def read(self) -> bytes:
        """All of a small file."""
        with self.open() as stream:
            return bytes(stream.read())

    def starts_with(self, magic: bytes) -> bool:
        with self.open() as stream:
            return bool(stream.read(len(magic)) == magic)

    def write(self, content: Any, *, replace: bool = True) -> None:
        """Store bytes that other processes may be waiting for. A failure is an `OSError`.

        Without `replace`, an existing file stays: always on a local disk, and barring a race elsewhere.
        """
        if not replace and self.is_file():
            return
        if not self.is_local:
            self._publish(partial(self._upload, content))
            return
        try:
            with _drafted(Path(self.path), replace=replace) as local:
                local.write_bytes(content)
        except OSError as error:
            raise OSError(error.errno, f"Cannot write in {os.path.dirname(self.path)}: {error.strerror}") from None

    def _upload(self, content: Any, path: str) -> None:
        with self.system.open_output_stream(path, compression=None) as stream:
            stream.write(content)

    def _publish(self, upload: Callable[[str], object]) -> None:
        """Make this remote file of what `upload` writes to the path that it is given."""
        self.is_file()  # An upload has no time limit, so first see that the store answers.
        if self.system.type_name in ("s3", "gcs"):  # An object appears only once its upload has ended.
            remote.upload(partial(upload, self.path))
        else:
            remote.upload(partial(self._upload_by_draft, upload))

    def _upload_by_draft(self, upload: Callable[[str], object]) -> None:
        folder, slash, _ = self.path.rpartition("/")
        draft = Location(self.system, f"{folder}{slash}.{secrets.token_hex(8)}")
        if folder:
            self.system.create_dir(folder)
        try:
            upload(draft.path)
            try:
                self.system.move(draft.path, self.path)
            except pa.ArrowNotImplementedError:  # Plain Azure Blob cannot rename, but copies on the server.
                self.system.copy_file(draft.path, self.path)
        finally:
            draft.delete()

    @contextmanager
    def writing(self) -> Iterator[Any]:
        """A stream for a user's output, of any size, whose bytes become the file only if the block succeeds.

        Some object stores cannot rename, and an upload that is dropped is completed all the same. So a remote file
        is finished on local disk first.
        """
        if not self.is_local:
            with tempfile.TemporaryDirectory() as folder:
                finished = os.path.join(folder, "upload")
                with pa.OSFile(finished, "wb") as stream:
                    yield stream
                self._publish(lambda path: fs.copy_files(finished, path, destination_filesystem=self.system))
            return
        target = Path(self.path).resolve()
        if target.exists() and not target.is_file():
            raise InputError(f"{self.name} cannot be written: it is a folder or a device. Name a file.")
        with ExitStack() as stack:
            try:
                draft = stack.enter_context(_drafted(target))
            except OSError as error:
                raise InputError(f"{self.name} cannot be written: {error.strerror} ({target.parent}).") from None
            yield stack.enter_context(pa.OSFile(str(draft), "wb"))

    def delete(self) -> None:
        """Delete the file, if it is there."""
        with suppress(FileNotFoundError):
            self._ask(self.system.delete_file, self.path)

    def names(self) -> list[str]:
        """What the folder holds, sorted, without files that are still being written."""
        try:
            found = self._ask(self.system.get_file_info, fs.FileSelector(self.path, allow_not_found=True))
        except FileNotFoundError:  # Another process is removing it.
            return []
        return sorted(info.base_name for info in found if not info.base_name.startswith("."))

    def has(self, child: str) -> bool:
        """Whether the folder holds a file of that name."""
        return (self / child).is_file()

    def delete_folder(self) -> None:
        """Delete the folder and all in it, as far as possible: another process may be doing the same."""
        with suppress(OSError):
            self._ask(self.system.delete_dir, self.path)


@contextmanager
def _drafted(target: Path, *, replace: bool = True) -> Iterator[Path]:
    """An empty hidden file, which becomes `target`, safely on disk, if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(8)}.part")
    draft.touch()
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if not replace:
            with suppress(OSError):  # It exists, or this file system has no links.
                os.link(draft, target)
        if replace or not target.exists():
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
