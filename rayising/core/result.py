"""What every test returns."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from rayising.core.display import html_summary
from rayising.core.errors import printable

Calibration: TypeAlias = Literal["exact", "bound", "approximate"]

_SCHEMA = pa.schema(
    {
        "test": pa.string(),
        "method": pa.string(),
        "route": pa.string(),
        "conclusion": pa.string(),
        "reject": pa.bool_(),
        "pvalue": pa.float64(),
        "alpha": pa.float64(),
        "statistic": pa.float64(),
        "calibration": pa.string(),
        "effect": pa.float64(),
        "effect_name": pa.string(),
        "n_samples": pa.int64(),
        "effective_samples": pa.float64(),
        "n_spins": pa.int64(),
        "n_resamples": pa.int64(),
        "mc_error": pa.float64(),
        "power_guaranteed": pa.bool_(),
        "seed": pa.int64(),
        "notes": pa.list_(pa.string()),
        "details": pa.string(),
    }
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A test's verdict and its grounds.

    Attributes
    ----------
    route
        How the p-value was reached: by "resampling", in "one-pass", by a "bound" alone, by "learn-then-test", from the
        edges of the "network", from the "distance" or, for rows that depend on each other, by their "design-effect".
    conclusion
        The verdict in words.
    statistic
        The value of the decisive one of the `components`.
    calibration
        How the p-value stands: "exact", "bound" (conservative) or "approximate" (level shown by simulation).
    effect, effect_name
        How large the departure from the null is, and in what.
    effective_samples
        The number of independent rows that these are worth: `n_samples` over the design effect.
    n_resamples, mc_error
        The resamples drawn, and the p-value's Monte Carlo standard error. Both are 0 without resampling.
    power_guaranteed
        Whether there were as many samples as `sample_size` asks for; None if no alternative was stated.
    witnesses
        (u, v, effect, pvalue), strongest first, with family-wise adjusted p-values. v is null for a single spin.
    components
        (name, statistic, pvalue): each statistic with its own p-value.
    null_distribution
        The resampled statistics, one column each; None without resampling.
    hypotheses
        For learn-then-test, one row for each sign vector.
    notes
        What the verdict assumes, and what it could not see.
    temperature, inverse_temperature, inverse_temperature_error
        For the identity test with `fit_temperature`: the fit, and a rough standard error.
    tolerance, within, within_pvalue, distance_low, distance_high, rows_needed
        For the identity test with a `tolerance`: whether the data were shown to be nearer than that, and how clearly;
        the limits of the distance, which is the `effect`; and, if it is undecided, about how many rows would settle it.
    differs, means_pvalue, dependence_pvalue, group_sizes
        For the two-sample test: what was shown to differ, the p-value of each part, and the rows that were used.
    groups, weakest_link
        For the connectivity test: the spins that were joined, and the last pair to join them. For
        `rayising test two-sample --group`, `groups` names the two groups.
    triplets
        For the goodness-of-fit test: the triplets that fit worst.
    details
        Those of the findings above that this test gives, by name. The others are None.
    """

    test: str
    method: str
    route: str
    conclusion: str
    pvalue: float
    alpha: float
    statistic: float
    calibration: Calibration
    effect: float | None
    effect_name: str | None
    n_samples: int
    effective_samples: float
    n_spins: int
    n_resamples: int
    mc_error: float
    power_guaranteed: bool | None
    seed: int
    witnesses: pa.Table
    components: pa.Table
    null_distribution: pa.Table | None = None
    hypotheses: pa.Table | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)

    temperature: float | None = field(init=False)
    inverse_temperature: float | None = field(init=False)
    inverse_temperature_error: float | None = field(init=False)
    tolerance: float | None = field(init=False)
    within: bool | None = field(init=False)
    within_pvalue: float | None = field(init=False)
    distance_low: float | None = field(init=False)
    distance_high: float | None = field(init=False)
    rows_needed: int | None = field(init=False)
    differs: list[str] | None = field(init=False)
    means_pvalue: float | None = field(init=False)
    dependence_pvalue: float | None = field(init=False)
    group_sizes: list[int] | None = field(init=False)
    groups: list[Any] | None = field(init=False)
    weakest_link: list[Any] | None = field(init=False)
    triplets: list[dict[str, Any]] | None = field(init=False)

    def __post_init__(self) -> None:
        findings = [item.name for item in fields(self) if not item.init]
        if undeclared := self.details.keys() - findings:
            raise TypeError(f"Result declares no field for {sorted(undeclared)}.")
        for name in findings:
            object.__setattr__(self, name, self.details.get(name))

    @property
    def reject(self) -> bool:
        return self.pvalue <= self.alpha

    def to_arrow(self) -> pa.Table:
        """The result as a table, with the same schema for every test.

        Returns
        -------
        pyarrow.Table
            One row, without the result's own tables. `details` is JSON text.

        Examples
        --------
        >>> import rayising as ri
        >>> result = ri.independence_test(ri.sample(ri.models.chain(3, 1.0), 100, seed=0), seed=0)
        >>> result.to_arrow()["reject"].to_pylist()
        [True]
        """
        row = {name: getattr(self, name) for name in _SCHEMA.names} | {"details": json.dumps(self.details)}
        return pa.Table.from_pylist([row], _SCHEMA)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain Python values, ready for JSON.

        Returns
        -------
        dict
            The fields and `reject`, with tables as lists of rows. The null distribution is left out.

        Examples
        --------
        >>> import rayising as ri
        >>> result = ri.independence_test(ri.sample(ri.models.chain(3, 1.0), 100, seed=0), seed=0)
        >>> result.to_dict()["conclusion"]
        'dependent'
        """
        names = [item.name for item in fields(self) if item.init and item.name != "null_distribution"]
        values = {name: getattr(self, name) for name in [*names, "reject"]}
        return {name: value.to_pylist() if isinstance(value, pa.Table) else value for name, value in values.items()}

    def _heading(self) -> list[str]:
        error = f" +- {self.mc_error:.1g}" if self.mc_error else ""
        if self.n_resamples:
            error += f", {self.n_resamples:,} resamples"
        worth = "" if self.effective_samples == self.n_samples else f" (effectively {self.effective_samples:,.0f})"
        lines = [
            f"{self.test} test ({self.method}): {self.conclusion}",
            f"  p = {self.pvalue:.3g}{error} ({self.calibration}); "
            f"{'rejected' if self.reject else 'not rejected'} at alpha = {self.alpha:g}",
            f"  {self.n_samples:,} samples{worth} of {self.n_spins:,} spins, seed {self.seed}",
        ]
        if self.effect is not None:
            lines.append(f"  {self.effect_name}: {self.effect:.3g}")
        lines += [f"  {name}: {value:.4g}" for name, value in self.details.items() if isinstance(value, float)]
        if self.power_guaranteed is not None:
            lines.append(
                f"  power against the stated alternative is {'' if self.power_guaranteed else 'not '}guaranteed"
            )
        return lines

    def _repr_html_(self) -> str:
        witnesses = self.witnesses if self.reject else None
        tables = {"Each statistic on its own": self.components, "Witnesses, with adjusted p-values": witnesses}
        return html_summary(self._heading(), tables, self.notes)

    def __repr__(self) -> str:
        lines = self._heading()
        for witness in self.witnesses.slice(0, 3 if self.reject else 0).to_pylist():
            where = " - ".join(str(witness[end]) for end in "uv" if witness[end] is not None)
            adjusted = "" if witness["pvalue"] is None else f", adjusted p = {witness['pvalue']:.3g}"
            lines.append(f"  witness {where}: effect {witness['effect']:+.3g}{adjusted}")
        if self.reject and len(self.witnesses) > 3:
            lines.append(f"  and {len(self.witnesses) - 3:,} more in `witnesses`")
        return printable("\n".join([*lines, *(f"  note: {note}" for note in self.notes)]))
