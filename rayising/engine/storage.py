"""A folder on any `pyarrow.fs` file system, in which a file is either whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyarrow import fs


@dataclass(frozen=True)
class Folder:
    system: Any
    path: str

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.system, f"{self.path.rstrip('/')}/{name}")

    @property
    def is_local(self) -> bool:
        return isinstance(self.system, fs.LocalFileSystem)

    def names(self) -> list[str]:
        """What it holds, sorted, without files that are still being written."""
        try:
            found = self.system.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        except FileNotFoundError:  # Another process is removing it.
            return []
        return sorted(info.base_name for info in found if not info.base_name.startswith("."))

    def has(self, name: str) -> bool:
        return bool(self.system.get_file_info((self / name).path).is_file)

    def open(self, name: str) -> Any:
        return self.system.open_input_file((self / name).path)

    def write(self, name: str, content: Any, *, replace: bool = True) -> None:
        """Store bytes. Without `replace`, an existing file stays: always on a local disk, barring a race elsewhere."""
        if not replace and self.has(name):
            return
        if self.system.type_name in ("s3", "gcs"):  # An object appears only once its upload has ended.
            self._upload(name, content)
        elif not self.is_local:
            self.system.create_dir(self.path)
            self._upload(draft := f".{secrets.token_hex(8)}", content)
            self.system.move((self / draft).path, (self / name).path)
        else:
            try:
                with drafted(Path(self.path, name), replace=replace) as local:
                    local.write_bytes(content)
            except OSError as error:
                raise OSError(error.errno, f"Cannot write in {self.path}: {error.strerror}") from None

    def _upload(self, name: str, content: Any) -> None:
        with self.system.open_output_stream((self / name).path, compression=None) as stream:
            stream.write(content)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.system.delete_file((self / name).path)

    def remove(self) -> None:
        """Delete the folder and all in it, as far as possible: another process may be doing the same."""
        with suppress(OSError):
            self.system.delete_dir(self.path)


@contextmanager
def drafted(target: Path, *, replace: bool = True) -> Iterator[Path]:
    """An empty hidden file, which becomes `target`, safely on disk, if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    (draft := target.with_name(f".{target.name[:100]}.{secrets.token_hex(8)}.part")).touch()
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
