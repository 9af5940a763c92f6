"""The bytes or the text of a file, whether it is plain, compressed or zipped."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

import pyarrow as pa

from rayising.core.errors import InputError, some
from rayising.core.hints import say
from rayising.engine.storage import Location

LONGEST_LINE = 2**25
"""The most characters in a line. Splitting one into cells takes some tens of bytes for each."""
_CODECS = {b"\x1f\x8b": "gzip", b"1AY&SY": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}


@contextmanager
def unpacked(file: Location) -> Iterator[io.BufferedReader]:
    """The bytes inside the file. A zip must hold one file."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(file.open())
        magic = stream.read(10)
        stream.seek(0)
        try:
            if codec := next((name for mark, name in _CODECS.items() if mark in (magic[: len(mark)], magic[4:])), None):
                stream = pa.CompressedInputStream(stream, codec)
            elif magic.startswith(b"\xfd7zXZ"):
                stream = stack.enter_context(lzma.open(stream))
            elif magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_only_member(archive)))
            yield io.BufferedReader(stream)
        except (zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(f"This archive is truncated, damaged or of an unknown kind: {error}.") from None


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [item for item in archive.infolist() if os.path.basename(item.filename)[:1] not in ("", ".")]
    if len(members) != 1:
        names = some(item.filename for item in members)
        raise InputError(f"This archive holds {len(members)} files ({names}), not one. Unpack the one that you want.")
    if members[0].flag_bits & 1:
        raise InputError("This archive has a password. Unpack it first.")
    return members[0]


@contextmanager
def decoded(stream: io.BufferedReader, encoding: str | None, prefix: str = "") -> Iterator[TextIO]:
    """The text, with every kind of line end as a newline."""
    name = "utf-8-sig" if encoding is None else encoding
    try:
        text = io.TextIOWrapper(stream, name)
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}.") from None
    try:
        yield text
    except UnicodeError:
        raise InputError(
            f"This is not {encoding or 'UTF-8'} text. If it is text, name its encoding, as in "
            f"{say('encoding', 'cp1252', prefix)} or utf-16."
        ) from None


def read_line(text: TextIO) -> str:
    if len(line := text.readline(LONGEST_LINE + 1)) > LONGEST_LINE:
        raise InputError(
            f"A line is past the limit of {LONGEST_LINE:,} characters. Check the file's line ends, or save so wide a "
            "table as .npy or Parquet."
        )
    return line


def lines_in(text: TextIO) -> Iterator[str]:
    return iter(lambda: read_line(text), "")
