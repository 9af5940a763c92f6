"""What `fit` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Floats
from rayising.core.binary import thresholds
from rayising.core.columns import float_column
from rayising.core.errors import check_choice
from rayising.core.labels import label_column
from rayising.core.model import IsingModel

FORMS = {"spin": ("field", "coupling"), "0/1": ("threshold", "weight")}
ESTIMATORS = {
    "exact": "exact maximum likelihood",
    "pseudo-likelihood": "nodewise pseudo-likelihood",
    "l1": "nodewise L1 pseudo-likelihood, chosen by EBIC",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit:
    """A model and how it was fitted. A fit that does not converge raises an error instead.

    Attributes
    ----------
    method
        The estimator: "exact", "pseudo-likelihood" or "l1".
    n_steps, gradient
        The Newton steps taken, and the gradient that was left, in standard errors. For a nodewise fit, each is the
        largest over the spins.
    log_likelihood
        For the exact fit, that of the columns that are neither constant nor duplicates. Otherwise None.
    notes
        The columns and pairs that needed special treatment, and what it was.
    """

    model: IsingModel
    method: str
    n_samples: int
    n_steps: int
    gradient: float
    log_likelihood: float | None = None
    notes: tuple[str, ...] = ()

    def _values(self, form: str) -> tuple[Floats, Floats]:
        fields, couplings = self.model.fields, self.model.edges[2]
        if check_choice("form", form, FORMS) == "spin":
            return fields, couplings
        return thresholds(self.model), 4 * couplings

    def to_arrow(self, form: str = "spin") -> pa.Table:
        """(u, v, value) in "spin" or "0/1" form: a row for each spin, with a null v, then one for each edge."""
        (u, v, _), spins, labels = self.model.edges, np.arange(self.model.n_spins), self.model.labels
        return pa.table(
            {
                "u": label_column(labels, np.concatenate([spins, u])),
                "v": label_column(labels, np.concatenate([np.full(len(spins), -1), v])),
                "value": float_column(np.concatenate(self._values(form))),
            }
        )

    def summary(self) -> dict[str, Any]:
        """Everything but the model, as plain Python values."""
        return {name: value for name, value in vars(self).items() if name != "model"} | {"notes": list(self.notes)}

    def to_text(self, form: str = "spin", top: int = 20) -> str:
        """The fit in words, with the `top` largest values of each kind in "spin" or "0/1" form."""
        model, (u, v, _) = self.model, self.model.edges
        likelihood = "" if self.log_likelihood is None else f", log-likelihood {self.log_likelihood:,.3f}"
        lines = [
            f"fit by {ESTIMATORS[self.method]}: {model.n_spins:,} spins, {model.n_edges:,} edges",
            f"  {self.n_samples:,} samples{likelihood}",
            f"  converged in {self.n_steps:,} steps (gradient {self.gradient:.1g} standard errors)",
        ]
        values = self._values(form)
        for kind, sizes, ends in zip(FORMS[form], values, ([np.arange(model.n_spins)], [u, v]), strict=True):
            shown = np.sort(np.argsort(-abs(sizes), kind="stable")[:top])
            if len(shown):
                lines.append(f"  {kind}s" + (f" (the largest {top:,} of {len(sizes):,}):" if len(sizes) > top else ":"))
            lines += [f"    {sizes[i]:+8.4f}  {' - '.join(str(model.labels[end[i]]) for end in ends)}" for i in shown]
        return "\n".join([*lines, *(f"  note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return self.to_text()
