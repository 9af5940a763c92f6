"""What a monitor says after a batch."""

import math
from dataclasses import dataclass, fields
from typing import Any

import pyarrow as pa

from rayising.core.display import html_summary
from rayising.core.errors import printable


@dataclass(frozen=True, kw_only=True, repr=False)
class MonitorStatus:
    """The evidence of a change, after the latest batch.

    Attributes
    ----------
    alarm
        Whether the `evidence` has reached `run_length`.
    evidence
        The detector's total. While the model holds, it grows by at most 1 a batch on average.
    n_batches
        The batches so far, this one included.
    began
        With an alarm: the batch, counted from 1, with which the change most likely began. Otherwise None.
    cause
        With an alarm: the kind of change that explains the evidence best. Otherwise None.
    moved
        With an alarm: (u, v, change, z), the means and covariances that have moved most since then. v is null for a
        mean. They are suspects, with no error rate; `network(batch, against=model)` tests couplings.
    is_judged
        False for a batch whose rows depend on each other so much that none could be bet on.
    notes
        How the batch was read, and what could not be seen.
    """

    alarm: bool
    evidence: float
    run_length: float
    n_batches: int
    began: int | None
    cause: str | None
    moved: pa.Table
    is_judged: bool = True
    notes: tuple[str, ...]

    @property
    def conclusion(self) -> str:
        if self.alarm:
            return f"alarm: a change in {self.cause}, since about batch {self.began:,}"
        return "no alarm" if self.is_judged else "no alarm, but the batch has too few independent rows to be judged"

    def to_dict(self) -> dict[str, Any]:
        """The status as plain Python values, ready for JSON.

        Returns
        -------
        dict
            The attributes by name, with `moved` as a list of rows.

        Examples
        --------
        >>> import rayising as ri
        >>> model = ri.models.chain(5, 0.3)
        >>> ri.Monitor(model, seed=0).update(ri.sample(model, 100, seed=0)).to_dict()["n_batches"]
        1
        """
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"moved": self.moved.to_pylist()}

    def _heading(self) -> list[str]:
        return [
            f"monitor, batch {self.n_batches:,}: {self.conclusion}",
            f"  evidence {self.evidence:.3g}; an alarm takes {math.ceil(self.run_length):,}",
        ]

    def _repr_html_(self) -> str:
        return html_summary(self._heading(), {"What has moved most": self.moved}, self.notes)

    def __repr__(self) -> str:
        lines = self._heading()
        for row in self.moved.slice(0, 3).to_pylist():
            what = f"mean of {row['u']}" if row["v"] is None else f"covariance of {row['u']} - {row['v']}"
            lines.append(f"  {what}: {row['change']:+.3g} (z = {row['z']:+.1f})")
        return "\n".join(map(printable, [*lines, *(f"  note: {note}" for note in self.notes)]))
