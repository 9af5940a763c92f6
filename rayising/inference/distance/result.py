"""What `distance` returns."""

import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import pyarrow as pa

from rayising.core.display import html_summary
from rayising.core.errors import printable


class Interval(NamedTuple):
    """An estimate between its confidence limits. `high` is infinite where the data set no upper limit."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        limits = f"at least {self.low:.3g}" if math.isinf(self.high) else f"{self.low:.3g} to {self.high:.3g}"
        return f"{self.estimate:.3g} ({limits})"


@dataclass(frozen=True, kw_only=True, repr=False)
class Distance:
    """How far the source of some rows is from a model.

    Attributes
    ----------
    estimate, low, high
        The symmetric KL divergence in nats, over all fields and all pairs, and its confidence limits. `high` is
        infinite where the data set no upper limit; the `notes` then say why.
    alpha
        The probability that an interval misses.
    on_edges
        The part of the distance that lies in the fields, the model's edges and the couplings that it was found to lack.
        Its interval is narrower, since it leaves out the noise of all other pairs.
    coupling_error, field_error
        The root mean square error on the model's edges, and in its fields. The first is None if it has no edges.
    lacking
        (u, v, coupling): the couplings that the model clearly lacks, largest first.
    inverse_temperature, temperature
        With `fit_temperature`, the factor on the model at which it is nearest, and one over that. Otherwise None.
    notes
        What the figures assume, and what could not be seen.
    """

    estimate: float
    low: float
    high: float
    alpha: float
    on_edges: Interval
    coupling_error: Interval | None
    field_error: Interval
    lacking: pa.Table
    inverse_temperature: float | None
    n_samples: int
    n_spins: int
    seed: int
    notes: tuple[str, ...]

    @property
    def temperature(self) -> float | None:
        return 1 / self.inverse_temperature if self.inverse_temperature else None

    def to_arrow(self) -> pa.Table:
        """The figures as a table.

        Returns
        -------
        pyarrow.Table
            (quantity, estimate, low, high), with a row each for "distance", "on_edges", "coupling_error" and
            "field_error".

        Examples
        --------
        >>> import rayising as ri
        >>> model = ri.models.chain(5, 0.3)
        >>> ri.distance(ri.sample(model, 1000, seed=0), model).to_arrow()["quantity"].to_pylist()
        ['distance', 'on_edges', 'coupling_error', 'field_error']
        """
        figures = {"distance": Interval(self.estimate, self.low, self.high)}
        figures |= {name: value for name, value in vars(self).items() if isinstance(value, Interval)}
        return pa.Table.from_pylist([{"quantity": name, **value._asdict()} for name, value in figures.items()])

    def to_dict(self) -> dict[str, Any]:
        """The result as plain Python values, ready for JSON.

        Returns
        -------
        dict
            The attributes by name. An infinite limit is None, and `lacking` is a list of rows.

        Examples
        --------
        >>> import rayising as ri
        >>> model = ri.models.chain(5, 0.3)
        >>> ri.distance(ri.sample(model, 1000, seed=0), model).to_dict()["lacking"]
        []
        """
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self)}

    def _heading(self) -> list[str]:
        lines = [
            f"distance from the model, in nats of symmetric KL: {Interval(self.estimate, self.low, self.high)}",
            f"  {100 * (1 - self.alpha):g}% intervals; {self.n_samples:,} samples of {self.n_spins:,} spins, "
            f"seed {self.seed}",
            f"  in the fields and edges alone: {self.on_edges}",
        ]
        if self.coupling_error is not None:
            lines.append(f"  root mean square error in the couplings: {self.coupling_error}")
        lines.append(f"  root mean square error in the fields: {self.field_error}")
        if self.inverse_temperature is not None:
            lines.append(f"  inverse temperature: {self.inverse_temperature:.4g}")
        return lines

    def _repr_html_(self) -> str:
        return html_summary(self._heading(), {"Couplings that the model lacks": self.lacking}, self.notes)

    def __repr__(self) -> str:
        lines = self._heading()
        for row in self.lacking.slice(0, 3).to_pylist():
            lines.append(f"  the model lacks {row['u']} - {row['v']}: coupling {row['coupling']:+.3g}")
        if len(self.lacking) > 3:
            lines.append(f"  and {len(self.lacking) - 3:,} more in `lacking`")
        return printable("\n".join([*lines, *(f"  note: {note}" for note in self.notes)]))


def finite_or_none(value: float) -> float | None:
    """JSON has no infinity."""
    return value if math.isfinite(value) else None


def _plain(value: Any) -> Any:
    if isinstance(value, Interval):
        return {name: finite_or_none(part) for name, part in value._asdict().items()}
    if isinstance(value, pa.Table):
        return value.to_pylist()
    return finite_or_none(value) if isinstance(value, float) else value
