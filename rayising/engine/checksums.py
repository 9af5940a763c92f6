"""Small JSON files that carry their own checksum."""

import hashlib
import json
from typing import Any

KEY = "sha256"


def _digest(record: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()


def dump_record(record: dict[str, Any]) -> bytes:
    """Readable JSON, whose last key holds the checksum of the others."""
    plain = json.loads(json.dumps(record))
    return json.dumps(plain | {KEY: _digest(plain)}, indent=2).encode() + b"\n"


def load_record(content: bytes) -> dict[str, Any]:
    """What `dump_record` was given. Raises `ValueError` if the content is damaged."""
    record = json.loads(content)
    if not isinstance(record, dict) or record.pop(KEY, None) != _digest(record):
        raise ValueError("Its checksum does not match.")
    return record
