"""A monitor that lives across the ticks of a scheduled job, in a folder that needs no lock.

Each counted tick adds one file: the state after it, and the history that led there. Its name starts with the number of
batches, so the last name is the state to go on from. A tick that is in that history is never counted again.
"""

import hashlib
import json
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
_ATTEMPTS = 3
_TELLING_CELLS = 256
"""With fewer cells in complete rows, two batches may be alike by chance."""


class Counted(NamedTuple):
    """`history` ends with the batch whose status now holds. `repeats` is an earlier tick that had these rows."""

    history: list[Record]
    repeats: str | None = None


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
            names = self.folder.names()
            own = [name for name in names if name.split("_")[1:2] == [tick]]
            state = self._read((own or names)[-1]) if names else self.first
            history = state.extra or []
            if places := [place for place, record in enumerate(history) if record["tick"] == tick]:
                return Counted(history[: places[0] + 1])
            if repeated := [name.split("_")[1] for name in names if name.endswith(f"_{checksum}.parquet")]:
                return Counted(history, repeated[0])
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
