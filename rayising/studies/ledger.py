"""A monitor that lives across the ticks of a scheduled job, in a folder that needs no lock.

Each counted tick adds one file: the state after it, and the history that led there. Its name starts with the number of
batches, so the last name is the state to go on from. A tick that is in that history is never counted again.
"""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import rayising as ri
from rayising.core.errors import InputError
from rayising.core.model import IsingModel
from rayising.data.rereadable import make_rereadable
from rayising.data.source import Source
from rayising.engine.storage import Location
from rayising.fitting.provenance import fingerprint
from rayising.inference.monitor.run import update
from rayising.inference.monitor.state import MonitorState
from rayising.inference.monitor.status import MonitorStatus
from rayising.io.monitor_file import read_state, write_state

Record: TypeAlias = dict[str, Any]
"""One counted tick: its name, its rows' checksum, its distance, and its status."""

KEPT_TICKS = 400
"""The length of the history in each file."""
_NAME = re.compile(r"\d{9}_[^_]+_[^_]+\.parquet")
_ATTEMPTS = 3
_TELLING_CELLS = 256
"""With fewer cells in complete rows, two batches may be alike by chance."""


class Counted(NamedTuple):
    """`history` ends with the batch whose status is the answer. `repeats` is an earlier tick that had these rows."""

    history: list[Record]
    repeats: str | None = None


class _Entry(NamedTuple):
    """What a file's name says."""

    n_batches: int
    tick: str
    checksum: str

    @classmethod
    def of(cls, name: str) -> Self:
        number, tick, checksum = name.removesuffix(".parquet").split("_")
        return cls(int(number), tick, checksum)


@dataclass(frozen=True)
class Ledger:
    folder: Location
    model: IsingModel
    first: MonitorState

    @classmethod
    def of(cls, root: Location, names: tuple[str, str], model: IsingModel, first: MonitorState) -> Self:
        """Other `names` of the job and the step, another model or another run length start another monitor."""
        key = hashlib.sha256(json.dumps([*names, first.model, first.run_length]).encode()).hexdigest()[:16]
        return cls(root / key, model, first)

    def count(self, tick: str, batch: Source, seed: int) -> Counted:
        """Count the batch, unless its tick or its rows have been."""
        batch = make_rereadable(batch)
        found = fingerprint(batch, batch.labels)
        checksum = found["checksum"] if found["n_samples"] * batch.n_spins >= _TELLING_CELLS else tick
        distance = None
        for attempts_left in reversed(range(_ATTEMPTS)):
            names = [name for name in self.folder.names() if _NAME.fullmatch(name)]
            state = self._latest(names)
            history = state.extra or []
            if (counted := self._counted(tick, checksum, names, history)) is not None:
                return counted
            state, status = update(state, batch, self.model)
            distance = distance or self._distance(batch, seed)
            history = [*history, _record(tick, status, history) | distance][-KEPT_TICKS:]
            number = f"{status.n_batches:09}"
            name = f"{number}_{tick}_{checksum}.parquet"
            write_state(replace(state, extra=history), self.folder / name)
            rivals = [other for other in self.folder.names() if other.startswith(number) and other != name]
            if not rivals or not attempts_left:
                break
            # Another tick went on from the same state, so this one takes its turn after it.
            (self.folder / name).delete()
        return Counted(history)

    def _latest(self, names: list[str]) -> MonitorState:
        """Of files with as many batches, the first to be written stands. The others' ticks give way to it."""
        if not names:
            return self.first
        last = [name for name in names if _Entry.of(name).n_batches == _Entry.of(names[-1]).n_batches]
        return self._read(min(last, key=lambda name: (self.folder / name).stamp()[1]))

    def _counted(self, tick: str, checksum: str, names: list[str], history: list[Record]) -> Counted | None:
        """The earlier count of this tick or, failing that, of these rows."""
        places = {record["tick"]: place for place, record in enumerate(history)}
        if tick in places:
            return Counted(history[: places[tick] + 1])
        for name in names:
            entry = _Entry.of(name)
            if entry.tick != tick and entry.checksum != checksum:
                continue
            if entry.tick in places or entry.n_batches < history[0]["n_batches"]:
                return Counted(self._read(name).extra, None if entry.tick == tick else entry.tick)
            if entry.tick == tick:  # It clashed with another tick, and was stopped before it could give way.
                (self.folder / name).delete()
        return None

    def _read(self, name: str) -> MonitorState:
        try:
            return read_state(self.folder / name, self.model)
        except InputError as error:
            raise InputError(f"{error} Without that file, the monitor goes on from the batch before it.") from None

    def _distance(self, batch: Source, seed: int) -> Record:
        """None throughout for a batch that is too small to have one."""
        try:
            found = ri.distance(batch, self.model, seed=seed).to_dict()
        except InputError:
            found = dict.fromkeys(("estimate", "low", "high"))
        return {"distance": found["estimate"], "low": found["low"], "high": found["high"]}


def _record(tick: str, status: MonitorStatus, earlier: list[Record]) -> Record:
    ticks = {record["n_batches"]: record["tick"] for record in earlier} | {status.n_batches: tick}
    conclusion = status.conclusion + (f" ({ticks[status.began]})" if status.began in ticks else "")
    lines = [conclusion, *str(status).splitlines()[1:]]
    return {"tick": tick, "conclusion": conclusion, "text": "\n".join(lines)} | status.to_dict()
