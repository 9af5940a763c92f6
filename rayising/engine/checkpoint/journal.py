"""Finished work, kept so that a run which is started again need not repeat it.

A loop is known by a hash of its task, data included, so saved work can only ever serve the very same computation.
An entry is (loop, range of units, value). Entries are saved in segments: Arrow files with a record batch for each.
A segment's name ends in the hash of its bytes. One that does not match is ignored, and its work is done again.
"""

import dataclasses
import hashlib
import io
import json
import os
import pickle
import secrets
import tempfile
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

import pyarrow as pa
from pyarrow import fs

from rayising.core.errors import InputError
from rayising.engine.checkpoint.hashing import content_key
from rayising.engine.remote import connect
from rayising.engine.storage import Location
from rayising.engine.workers import SERIAL, current

SAVE_SECONDS = 10.0
_SAVE_BYTES = 2**26
_BYTES_PER_SECOND = 2**26
"""Results that come faster than this are cheaper to compute again than to store."""
_SCHEMA = pa.schema({"value": pa.large_binary()})
_INDEX = b"rayising.journal.2"
_PLAIN = {
    "builtins": ("range", "slice", "complex"),
    "numpy": ("dtype", "ndarray"),
    "numpy._core.multiarray": ("_reconstruct", "scalar"),
    "numpy._core.numeric": ("_frombuffer",),
}


class _DamagedError(Exception):
    """A segment's bytes do not match its name."""


def _ending(content: Any) -> str:
    return f"-{hashlib.sha256(content).hexdigest()[:32]}.arrow"


class _DataOnly(pickle.Unpickler):
    """Loads arrays, containers and our own records, and no other class or function."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("rayising.") and "." not in name:
            kind = super().find_class(module, name)
            if (
                isinstance(kind, type)
                and kind.__module__ == module
                and (issubclass(kind, tuple) or dataclasses.is_dataclass(kind))
            ):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is not data.")


class Journal:
    """The entries saved in a folder, and those that wait to be saved.

    Several processes may share a folder: segments have names of their own, and every entry is valid for them all.
    """

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        self.entries: defaultdict[str, dict[range, bytes | tuple[str, int]]] = defaultdict(dict)
        """For each loop and range: the value until it is saved, and then its (segment, place)."""
        self.unsaved: dict[tuple[str, range], bytes] = {}
        self.n_unsaved_bytes = 0
        self.live: Counter[str] = Counter()
        self.scratch: list[Location] = []
        self.saved_at = time.monotonic()
        self.reader: tuple[str, Any] = "", None
        for segment in filter(lambda name: name.endswith(".arrow"), folder.names()):
            with suppress(FileNotFoundError, _DamagedError, KeyError):
                self._index(segment, json.loads(self._open(segment).schema.metadata[_INDEX]))

    def _open(self, segment: str) -> Any:
        if self.reader[0] != segment:
            content = (self.folder / segment).read()
            if not segment.endswith(_ending(content)):
                raise _DamagedError
            self.reader = segment, pa.ipc.open_file(content)
        return self.reader[1]

    def _index(self, segment: str, index: list[tuple[str, int, int]]) -> None:
        for place, (loop, start, stop) in enumerate(index):
            self.entries[loop][range(start, stop)] = segment, place
        self.live[segment] = len(index)

    def replay(self, loop: str) -> Iterator[tuple[range, Any]]:
        """The longest saved run of units from 0. It ends early at an entry that is gone or damaged."""
        longest = {units.start: units for units in sorted(self.entries[loop], key=len)}
        position = 0
        while units := longest.get(position):
            try:
                value = _DataOnly(io.BytesIO(self._read(self.entries[loop][units]))).load()
            except (OSError, _DamagedError, pickle.UnpicklingError):
                self.entries[loop].pop(units, None)
                return
            yield units, value
            position = units.stop

    def _read(self, entry: bytes | tuple[str, int]) -> bytes:
        if isinstance(entry, bytes):
            return entry
        segment, place = entry
        value: bytes = self._open(segment).get_batch(place)["value"][0].as_py()
        return value

    def add(self, loop: str, units: range, value: bytes, *, covers: bool) -> None:
        """Note an entry. With `covers`, it stands for all entries within its units, which are let go."""
        entries = self.entries[loop]
        covered = [old for old in entries if units.start <= old.start and old.stop <= units.stop] if covers else []
        for old in covered:
            entry = entries.pop(old)
            if isinstance(entry, bytes):
                self.n_unsaved_bytes -= len(self.unsaved.pop((loop, old)))
            else:
                self.live[entry[0]] -= 1
        entries[units] = self.unsaved[loop, units] = value
        self.n_unsaved_bytes += len(value)
        if time.monotonic() - self.saved_at >= SAVE_SECONDS or (self.n_unsaved_bytes > _SAVE_BYTES and not covers):
            self.save()

    def save(self) -> None:
        if self.unsaved:
            index = [(loop, units.start, units.stop) for loop, units in self.unsaved]
            schema = _SCHEMA.with_metadata({_INDEX: json.dumps(index)})
            with pa.ipc.new_file(sink := pa.BufferOutputStream(), schema) as writer:
                for value in self.unsaved.values():
                    writer.write_batch(pa.record_batch([[value]], schema))
            content = sink.getvalue()
            segment = f"{time.time_ns()}-{secrets.token_hex(4)}{_ending(content)}"
            (self.folder / segment).write(content)
            self._index(segment, index)
            self.unsaved = {}
            self.n_unsaved_bytes = 0
            for spent in [segment for segment, count in self.live.items() if not count]:
                (self.folder / spent).delete()
                del self.live[spent]
        self.saved_at = time.monotonic()

    def discard(self) -> None:
        """Delete it all, once the work's result is safely stored."""
        self.unsaved = {}
        for folder in (*self.scratch, self.folder):
            folder.delete_folder()


_current: ContextVar[Journal | None] = ContextVar("journal", default=None)


def _active() -> Journal | None:
    """The journal in use, if any. Inside a unit there is none, since only the unit's result is kept."""
    return None if current() is SERIAL else _current.get()


@contextmanager
def journaled(folder: Location) -> Iterator[Journal]:
    """Keep the work of the loops inside, and reuse what the folder holds."""
    journal = Journal(folder)
    token = _current.set(journal)
    try:
        yield journal
    finally:
        _current.reset(token)
        with suppress(OSError):  # The disk may be full, and the error on its way out says more.
            journal.save()


class Log:
    """One loop's part of the journal. Without a journal it is empty and keeps nothing."""

    def __init__(self, task: object, n_units: int, *, covers: bool) -> None:
        self.journal = _active()
        self.covers = covers
        self.loop = "" if self.journal is None else content_key((task, n_units))
        self.done = self.n_bytes = 0
        self.started = time.monotonic()

    def replay(self) -> Iterator[tuple[range, Any]]:
        """The saved parts, in order. Afterwards `done` is the first unit left to run."""
        for units, value in self.journal.replay(self.loop) if self.journal else ():
            self.done = units.stop
            yield units, value

    def keep(self, units: range, value: object) -> None:
        if self.journal is None or units.stop <= self.done:
            return
        pickled = pickle.dumps(value, protocol=5)
        self.n_bytes = len(pickled) + (0 if self.covers else self.n_bytes)
        if self.n_bytes < _BYTES_PER_SECOND * (0.1 + time.monotonic() - self.started):
            self.journal.add(self.loop, units, pickled, covers=self.covers)
        elif not self.covers:
            self.journal = None  # Results after a skipped one could not be replayed.


def scratch(content: object) -> Location:
    """A folder for bulk that depends on `content` alone, under RAYISING_SPOOL if that is set.

    In a journaled run it is found again on a resume. Otherwise it is deleted when the returned object is.
    """
    base = None
    journal = _active()
    if place := os.environ.get("RAYISING_SPOOL"):
        try:
            base = Location(*connect(place if "://" in place else os.path.abspath(place)))
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"RAYISING_SPOOL must be a folder, or a URI that pyarrow.fs can open. {error}") from None
    if journal is not None:
        folder = (base or journal.folder) / f"spool-{content_key(content)}"
        journal.scratch.append(folder)
        return folder
    base = base or Location(fs.LocalFileSystem(), tempfile.gettempdir())
    name = f"rayising-{secrets.token_hex(8)}"
    folder = base / name
    weakref.finalize(folder, (base / name).delete_folder)  # A second object, or the callback would keep it alive.
    return folder
