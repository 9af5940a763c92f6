"""What our Parquet files share: a JSON header that names the kind of file and its version, and a seal.

Parquet's own checksums leave out the footer and the headers of pages. The seal is a value in the footer with two
SHA-256 digests: of all bytes before the footer, and of the footer itself. So the second stands for the whole file.
"""

import hashlib
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rayising.core.errors import InputError
from rayising.core.labels import Labels
from rayising.engine.storage import Location

VERSIONS = {"samples": 3, "model": 2}
"""The version of each format that is written, which is the newest that can be read. Other kinds have version 1."""
_UNSEALED_VERSIONS = {"samples": (1, 2), "model": (1,)}
_KEY = b"rayising"
_SEAL_KEY = b"rayising.sha256"
_BLANK = b"0" * 64
_SEAL = re.compile(re.escape(_SEAL_KEY) + b"\x18\x81\x01(.{64}) (.{64})", re.DOTALL)
"""The seal in Thrift's compact encoding: its key, the tag and length of its value, and the two digests."""
_TRAILER = 8
"""A file ends with the length of its footer and four magic bytes."""
_MAX_HEADER_BYTES = 2**31 - 2**27
"""Arrow keeps a footer's length in 31 bits."""
DAMAGED = "This Parquet file is truncated or damaged, so copy it again."
_MISMATCH = "Its checksum does not match, which is also so if another program has rewritten it."


def _digest(content: Any) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _footer_size(tail: Any) -> int:
    """The bytes of the footer and the trailer, from any end of the file."""
    return int.from_bytes(tail[-_TRAILER:-4], "little") + _TRAILER


class _Sealer(io.RawIOBase):
    """A stream that hashes what passes through it. Once it has a `tail`, it holds the bytes back for `seal`."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream
        self.body = hashlib.sha256()
        self.tail: bytearray | None = None

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        if self.tail is None:
            self.body.update(content)
            self.stream.write(content)
        else:
            self.tail += content
        return len(content)

    def seal(self, tail: bytearray) -> None:
        start = len(tail) - _footer_size(tail)
        self.body.update(tail[:start])
        blank = _SEAL.search(tail, start)
        assert blank is not None
        tail[slice(*blank.span(1))] = self.body.hexdigest().encode()
        tail[slice(*blank.span(2))] = _digest(tail[start:])
        self.stream.write(tail)


@contextmanager
def _sealing(stream: Any, schema: pa.Schema, described: dict[str, Any], **settings: Any) -> Iterator[Any]:
    try:
        text = json.dumps(described, default=_json)
    except (TypeError, ValueError) as error:
        raise InputError(f"The info of the {described['kind']} cannot be saved as JSON: {error}") from None
    if len(text) > _MAX_HEADER_BYTES:
        raise InputError(f"The labels and info take {len(text):,} bytes, which Parquet cannot hold. Shorten them.")
    sealer = _Sealer(stream)
    with pq.ParquetWriter(sealer, schema, compression="zstd", write_page_checksum=True, **settings) as opened:
        yield opened
        opened.add_key_value_metadata({_KEY: text, _SEAL_KEY: _BLANK + b" " + _BLANK})
        sealer.tail = tail = bytearray()
    sealer.seal(tail)


@contextmanager
def writer(file: Location, kind: str, schema: pa.Schema, labels: Labels, **header: Any) -> Iterator[Any]:
    """An open file about some spins, of any size."""
    described = {"kind": kind, "version": VERSIONS.get(kind, 1), "n_spins": len(labels)}
    described |= {"labels": None if isinstance(labels, range) else labels} | header
    settings = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    with file.writing() as stream, _sealing(stream, schema, described, **settings) as opened:
        yield opened


def save_table(file: Location, kind: str, table: pa.Table, **header: Any) -> None:
    """Write a table that fits in memory, with any JSON values in its header. A failure is an `OSError`."""
    stream = pa.BufferOutputStream()
    with _sealing(stream, table.schema, {"kind": kind, "version": VERSIONS.get(kind, 1)} | header) as opened:
        opened.write_table(table)
    file.write(stream.getvalue())


def _json(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}.")


def is_parquet(file: Location) -> bool:
    return file.suffix in (".parquet", ".pq") or file.starts_with(b"PAR1\x15")


class Footer(NamedTuple):
    """`digest` is that of the footer's bytes. `body_digest` is what the seal says of the rest, if there is a seal."""

    metadata: Any
    digest: bytes
    body_digest: bytes | None


def read_footer(stream: Any) -> Footer:
    """The footer of any Parquet file. If it has a seal, that is checked before anything is parsed."""
    size = stream.size()
    trailer = stream.read_at(_TRAILER, size - _TRAILER) if size > _TRAILER else b""
    length = _footer_size(trailer)
    if trailer[4:] not in (b"PAR1", b"PARE") or length > size:
        raise InputError(f"{DAMAGED} It does not end in a footer.")
    raw = stream.read_at(length, size - length)
    seal = _SEAL.search(raw)
    digest = _digest(raw if seal is None else raw[: seal.start(2)] + _BLANK + raw[seal.end(2) :])
    if seal is not None and seal[2] != digest:
        raise InputError(f"{DAMAGED} {_MISMATCH}")
    # By default Arrow refuses a header of millions of labels, or a million blocks.
    limits = dict.fromkeys(("thrift_string_size_limit", "thrift_container_size_limit"), min(length, 2**31 - 1))
    try:
        metadata = pq.ParquetFile(pa.BufferReader(raw), **limits).metadata
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{DAMAGED} {error}") from None
    if seal is None and _SEAL_KEY in (metadata.metadata or {}):
        raise InputError(f"{DAMAGED} {_MISMATCH}")
    return Footer(metadata, digest, None if seal is None else seal[1])


def open_stream(stream: Any, metadata: Any, *, check_pages: bool = True) -> Any:
    """A `ParquetFile` whose footer has been read."""
    return pq.ParquetFile(stream, metadata=metadata, page_checksum_verification=check_pages, pre_buffer=False)


@contextmanager
def reader(file: Location, footer: Any = None) -> Iterator[Any]:
    """The open Parquet file, ours or not. `footer` is its metadata, if they have been read before."""
    with file.open() as stream:
        yield open_stream(stream, read_footer(stream).metadata if footer is None else footer)


def load_table(file: Location, kind: str) -> tuple[pa.Table, dict[str, Any] | None]:
    """A file's table and its `header`. Of a sealed file every byte is checked, and damage is an `InputError`."""
    content = file.read()
    stream = pa.BufferReader(content)
    footer = read_footer(stream)
    described = header(footer.metadata, kind)
    if footer.body_digest not in (None, _digest(memoryview(content)[: -_footer_size(content)])):
        raise InputError(f"{DAMAGED} {_MISMATCH}")
    try:
        # One of Arrow's threads that still held these bytes as Python ends would abort the process.
        table = open_stream(stream, footer.metadata).read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{DAMAGED} {error}") from None
    return table.replace_schema_metadata(), described


def header(footer: Any, kind: str) -> dict[str, Any] | None:
    """The header of one of our files, which must be of this kind, or None for any other Parquet file."""
    values = footer.metadata or {}
    if _KEY not in values:
        return None
    newest = VERSIONS.get(kind, 1)
    try:
        found: dict[str, Any] = json.loads(values[_KEY])
        holds = found["kind"]
        newer = found["version"] > newest
    except (ValueError, KeyError, TypeError):
        raise InputError("The header of this Parquet file is damaged.") from None
    if holds != kind:
        names = {"model": "a model", "part": "a table of a run"}
        raise InputError(f"This file holds {names.get(holds, holds)}, not {names.get(kind, kind)}.")
    if newer:
        raise InputError(
            f"This file has version {found['version']} of the {kind} format, and this rayising reads up to version "
            f"{newest}. Upgrade rayising."
        )
    if _SEAL_KEY not in values and found["version"] not in _UNSEALED_VERSIONS.get(kind, ()):
        raise InputError(f"{DAMAGED} It has lost its checksum.")
    return found
