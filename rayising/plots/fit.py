"""The figure of a fit: draws from the model against the data."""

import matplotlib
import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rayising.arrays import Array
from rayising.core.errors import InputError
from rayising.fitting.fit import ESTIMATORS, Fit
from rayising.plots.style import PLAIN, SIGNIFICANT, STYLE

_FAR = 3.0
_PANELS = {"rate": "Rates", "pair": "Pairs: covariance", "triplet": "Triplets: third central moment"}


def fit_figure(fit: Fit) -> Figure:
    """Rates and pairs, which a fit should match, beside triplets and the sum, which a pairwise model may miss."""
    if not fit.check.num_rows:
        raise InputError(f"The fit has no draws to show, as {fit.failure}.")
    verdict = "passed its check" if fit.failure is None else f"FAILED ITS CHECK, as {fit.failure}"
    return check_figure(fit.check, f"Fit by {ESTIMATORS[fit.method]}\n{verdict}")


def check_figure(check: pa.Table, heading: str = "") -> Figure:
    """The same figure, from the table `Fit.check`."""
    with matplotlib.rc_context(STYLE):
        figure = Figure((8, 7.2), layout="constrained")
        *scatters, sums = figure.subplots(2, 2).ravel()
        if heading:
            figure.suptitle(heading)
        for axes, (kind, title) in zip(scatters, _PANELS.items(), strict=True):
            _scatter(axes, _of_kind(check, kind), title)
        _sums(sums, _of_kind(check, "sum"))
    return figure


def _of_kind(check: pa.Table, kind: str) -> dict[str, Array]:
    chosen = np.array(check["kind"].to_pylist()) == kind
    return {name: np.array(check[name].to_pylist(), float)[chosen] for name in ("count", "data", "model", "se", "z")}


def _scatter(axes: Axes, moments: dict[str, Array], title: str) -> None:
    far = abs(moments["z"]) > _FAR
    size = 14 if len(far) < 200 else 5
    for chosen, colour in ((~far, PLAIN), (far, SIGNIFICANT)):
        axes.scatter(moments["data"][chosen], moments["model"][chosen], size, colour, linewidths=0, rasterized=True)
    if len(far):
        values = np.append(moments["data"], moments["model"])
        ends = [values.min(), values.max()]
        axes.plot(ends, ends, color="black", linestyle=":", linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.yaxis.set_major_locator(MaxNLocator(5))
    label = f"data (orange: {far.sum():,} of {len(far):,} are over {_FAR:g} standard errors off)"
    axes.set(title=title, xlabel=label, ylabel="model")


def _sums(axes: Axes, shares: dict[str, Array]) -> None:
    seen = shares["data"] > 0
    drawn = np.where(shares["model"] > 0, shares["model"], np.nan)
    axes.plot(shares["count"], drawn, color=SIGNIFICANT, marker=".", markersize=3, label="model")
    style = {"color": "black", "fmt": "o", "markersize": 3, "linewidth": 0.7, "label": "data, ± 1 standard error"}
    axes.errorbar(shares["count"][seen], shares["data"][seen], shares["se"][seen], **style)  # type: ignore[arg-type]
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="The sum", xlabel="spins at +1", ylabel="share of rows", yscale="log")
    axes.set_ylim(bottom=shares["data"][seen].min() / 10)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter("")
    axes.legend(frameon=False)
