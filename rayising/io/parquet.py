"""What our Parquet files share: a JSON header that names the kind of file and the version of its format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rayising.core.errors import InputError
from rayising.core.labels import Labels
from rayising.engine.storage import Location

VERSIONS = {"samples": 2, "model": 1}
"""The newest version of each format that can be read."""
_KEY = b"rayising"


@contextmanager
def writer(
    file: Location, kind: str, schema: pa.Schema, labels: Labels, version: int = 1, **header: Any
) -> Iterator[Any]:
    """An open file. `version` is the oldest that holds its contents, so that as many readers as possible open it."""
    described = {"kind": kind, "version": version, "n_spins": len(labels)}
    try:
        text = json.dumps(described | {"labels": None if isinstance(labels, range) else labels} | header, default=_json)
    except TypeError as error:
        raise InputError(f"The info of the {kind} cannot be saved as JSON: {error}") from None
    settings = {"compression": "zstd", "use_dictionary": False, "write_statistics": False, "store_schema": False}
    with file.writing() as stream, pq.ParquetWriter(stream, schema, write_page_checksum=True, **settings) as opened:
        yield opened
        opened.add_key_value_metadata({_KEY: text})


def _json(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}.")


def is_parquet(file: Location) -> bool:
    return file.suffix in (".parquet", ".pq") or file.starts_with(b"PAR1\x15")


@contextmanager
def reader(file: Location, footer: Any = None) -> Iterator[Any]:
    """The open Parquet file, ours or not."""
    with file.open() as stream:
        try:
            opened = pq.ParquetFile(stream, metadata=footer, page_checksum_verification=True, pre_buffer=False)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"This Parquet file is truncated or damaged, so copy it again. {error}") from None
        yield opened


def header(footer: Any, kind: str) -> dict[str, Any] | None:
    """The header of one of our files, which must be of this kind, or None for any other Parquet file."""
    if (text := (footer.metadata or {}).get(_KEY)) is None:
        return None
    try:
        found: dict[str, Any] = json.loads(text)
        holds = found["kind"]
        newer = found["version"] > VERSIONS[kind]
    except (ValueError, KeyError, TypeError):
        raise InputError("The header of this Parquet file is damaged.") from None
    if holds != kind:
        names = {"model": "a model"}
        raise InputError(f"This file holds {names.get(holds, holds)}, not {names.get(kind, kind)}.")
    if newer:
        raise InputError(
            f"This file has version {found['version']} of the {kind} format, and this rayising reads up to version "
            f"{VERSIONS[kind]}. Upgrade rayising."
        )
    return found
