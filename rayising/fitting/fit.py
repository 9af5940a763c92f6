"""What `fit` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from rayising.arrays import Floats
from rayising.core.binary import thresholds
from rayising.core.columns import float_column
from rayising.core.display import html_summary
from rayising.core.errors import InputError, check_choice, printable, some
from rayising.core.labels import label_column
from rayising.core.model import IsingModel

FORMS = {"spin": ("field", "coupling"), "0/1": ("threshold", "weight")}
ESTIMATORS = {
    "exact": "exact maximum likelihood",
    "moment-matching": "maximum likelihood, by moment matching",
    "pseudo-likelihood": "nodewise pseudo-likelihood",
    "l1": "nodewise L1 pseudo-likelihood, chosen by EBIC",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Fit:
    """A model, how it was fitted, and how well draws from it reproduce the data.

    Attributes
    ----------
    model
        The fitted model. With strata, it has the fields of the largest stratum.
    method
        The estimator: "exact", "moment-matching", "pseudo-likelihood" or "l1".
    n_samples, effective_samples
        The rows, and how many independent rows they are worth to the check's standard errors.
    n_steps, gradient
        The Newton steps taken, and the gradient that was left, in standard errors. For a nodewise fit, each is the
        largest over the spins.
    log_likelihood
        For the exact fit, that of the observed cells in the columns that are neither constant nor duplicates.
        Otherwise None; `log_likelihood(model, data)` estimates it.
    check
        The data beside draws from the model, as (kind, u, v, w, stratum, count, data, model, se, z) for 0/1 spins.
        The kinds are "rate", "pair" (a covariance), "triplet" (a third central moment, for up to 500 triplets), "sum"
        (the share of rows with `count` spins at +1) and "variance of the sum". z is (data - model) / se.
    deviations
        The root mean square z of the "rates" and of the "pairs", without the noise of the draws, and the
        "sum_variance_ratio" of the model to the data.
    failure
        None if the model passed its check. Otherwise in what it failed.
    stratum_fields
        Each stratum's fields by its name, or nothing for data without strata. See `stratum_model`.
    seed
        The seed of the draws.
    notes
        The rows, columns and pairs that needed special treatment, and what it was.
    """

    model: IsingModel
    method: str
    n_samples: int
    effective_samples: float
    n_steps: int
    gradient: float
    log_likelihood: float | None
    check: pa.Table
    deviations: dict[str, float]
    failure: str | None
    stratum_fields: dict[Any, Floats]
    seed: int
    notes: tuple[str, ...]

    def stratum_model(self, name: Any) -> IsingModel:
        """The model of one stratum.

        Parameters
        ----------
        name
            The stratum, as the data name it.

        Returns
        -------
        IsingModel
            The couplings that all strata share, with this stratum's fields.

        Examples
        --------
        >>> import rayising as ri
        >>> x = ri.as_samples([[0], [0], [0], [1], [0], [1], [1], [1]] * 20, strata=list("aaaabbbb") * 20)
        >>> ri.fit(x).stratum_model("b").fields.round(1)
        array([0.5])
        """
        by_text = {str(known): fields for known, fields in self.stratum_fields.items()}
        if str(name) not in by_text:
            raise InputError(f"The fit has no stratum {name!r}. Its strata are: {some(by_text, 20) or 'none'}.")
        model = IsingModel(self.model.couplings, by_text[str(name)], self.model.labels)
        model.info.update(self.model.info)
        return model

    def _values(self, form: str) -> tuple[Floats, Floats]:
        couplings = self.model.edges[2]
        if check_choice("form", form, FORMS) == "spin":
            return self.model.fields, couplings
        return thresholds(self.model), 4 * couplings

    def to_arrow(self, form: str = "spin") -> pa.Table:
        """The model's values as a table.

        Parameters
        ----------
        form
            "spin" for fields and couplings, or "0/1" for thresholds and weights.

        Returns
        -------
        pyarrow.Table
            (u, v, value): a row for each spin, with a null v, then one for each edge.

        Examples
        --------
        >>> import rayising as ri
        >>> ri.fit([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]] * 20).to_arrow("0/1")["v"].to_pylist()
        [None, None, 1]
        """
        u, v, _ = self.model.edges
        spins = np.arange(self.model.n_spins)
        labels = self.model.labels
        return pa.table(
            {
                "u": label_column(labels, np.concatenate([spins, u])),
                "v": label_column(labels, np.concatenate([np.full(len(spins), -1), v])),
                "value": float_column(np.concatenate(self._values(form))),
            }
        )

    def summary(self) -> dict[str, Any]:
        """Everything but the model and the check's table.

        Returns
        -------
        dict
            The attributes by name, as values that JSON can hold.

        Examples
        --------
        >>> import rayising as ri
        >>> ri.fit([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]] * 20).summary()["method"]
        'exact'
        """
        plain = {name: value for name, value in vars(self).items() if name not in ("model", "check")}
        plain["stratum_fields"] = {str(name): fields.tolist() for name, fields in self.stratum_fields.items()}
        plain["notes"] = list(self.notes)
        return plain

    def _heading(self) -> list[str]:
        title = f"fit by {ESTIMATORS[self.method]}: {self.model.n_spins:,} spins, {self.model.n_edges:,} edges"
        if self.failure is not None:
            title = f"FAILED ITS CHECK, as {self.failure}: {title}"
        rows = f"  {self.n_samples:,} samples"
        if round(self.effective_samples) != self.n_samples:
            rows += f", worth {self.effective_samples:,.0f} independent ones"
        if self.log_likelihood is not None:
            rows += f", log-likelihood {self.log_likelihood:,.3f}"
        lines = [title, rows, f"  {self.n_steps:,} steps, to a gradient of {self.gradient:.1g} standard errors"]
        if self.deviations:
            lines.append(
                f"  draws from it: rates off by {self.deviations['rates']:.2f} and pairs by "
                f"{self.deviations['pairs']:.2f} standard errors (root mean square), "
                f"{self.deviations['sum_variance_ratio']:.2f} times the data's variance of the sum"
            )
        return lines

    def to_text(self, form: str = "spin", top: int = 20) -> str:
        """The fit in words.

        Parameters
        ----------
        form
            "spin" for fields and couplings, or "0/1" for thresholds and weights.
        top
            How many of the largest values of each kind to show.

        Returns
        -------
        str
            The estimator, the check, the values and the notes. A failed check comes first.

        Examples
        --------
        >>> import rayising as ri
        >>> ri.fit([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]] * 20).to_text().splitlines()[0]
        'fit by exact maximum likelihood: 2 spins, 1 edges'
        """
        lines = self._heading()
        values = self._values(form)
        ends_of_kinds = [np.arange(self.model.n_spins)], self.model.edges[:2]
        for kind, sizes, ends in zip(FORMS[form], values, ends_of_kinds, strict=True):
            shown = np.sort(np.argsort(-abs(sizes), kind="stable")[:top])
            if len(shown):
                lines.append(f"  {kind}s" + (f" (the largest {top:,} of {len(sizes):,}):" if len(sizes) > top else ":"))
            for i in shown:
                lines.append(f"    {sizes[i]:+8.4f}  {' - '.join(str(self.model.labels[end[i]]) for end in ends)}")
        return printable("\n".join([*lines, *(f"  note: {note}" for note in self.notes)]))

    def _repr_html_(self) -> str:
        return html_summary(self._heading(), largest_values(self.to_arrow(), "spin"), self.notes)

    def __repr__(self) -> str:
        return self.to_text()


def largest_values(values: pa.Table, form: str) -> dict[str, pa.Table]:
    """The table of `Fit.to_arrow(form)` as two by title, one of edges and one of spins, each largest in size first."""
    values = values.take(np.argsort(-abs(values["value"].to_numpy()), kind="stable"))
    is_spin = values["v"].is_null().to_numpy()
    of_spins, of_edges = (f"{kind.capitalize()}s, largest first" for kind in FORMS[form])
    return {of_edges: values.filter(~is_spin), of_spins: values.filter(is_spin)}
