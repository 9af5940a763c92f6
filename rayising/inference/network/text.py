"""A network in words."""

import math
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from rayising.core.errors import printable
from rayising.stats.multiplicity import ERROR_RATES

if TYPE_CHECKING:
    from rayising.inference.network.result import Network

EDGE_NAMES = {"spin": "coupling", "0/1": "log odds ratio"}
_FIELD_NAMES = {"spin": "field", "0/1": "threshold"}


def headline(network: "Network") -> str:
    count = network.edges.num_rows
    if network.against is None:
        found = f"{count:,} edge{'' if count == 1 else 's'}"
    else:
        found = f"{count:,} {EDGE_NAMES[network.form]}{' differs' if count == 1 else 's differ'}"
    return f"{found} at a {ERROR_RATES[network.error]} of {network.alpha:g}"


def heading(network: "Network") -> list[str]:
    against = "" if network.against is None else f" against a {network.against}"
    return [f"network{against}: {headline(network)}", f"  {network.n_samples:,} samples of {network.n_spins:,} spins"]


def describe(network: "Network", top: int = 20) -> str:
    """The headline, the `top` clearest edges and differences in fields, and the notes."""
    prefix = "" if network.against is None else "differences in "
    lines = heading(network)
    edges = network.edges.select(["coupling", "low", "high", "adjusted", "u", "v"])
    lines += _listed(f"{prefix}{EDGE_NAMES[network.form]}s", edges, top, network.alpha)
    if network.against is not None:
        fields = network.nodes.filter(pc.field("adjusted") <= network.alpha).sort_by("pvalue")
        fields = fields.select(["field", "field_low", "field_high", "adjusted", "spin"])
        lines += _listed(f"{prefix}{_FIELD_NAMES[network.form]}s", fields, top, network.alpha)
    if network.overall is not None:
        for row in network.overall.drop_null().to_pylist():
            lines.append(f"  {row['name']}: {row['first']:.4g} against {row['second']:.4g}, p = {row['pvalue']:.3g}")
    return printable("\n".join([*lines, *(f"  note: {note}" for note in network.notes)]))


def _listed(kind: str, table: pa.Table, top: int, alpha: float) -> list[str]:
    """`table` has the columns (value, low, high, adjusted), and then one or two of labels."""
    if not (len(table) and top):
        return []
    cut = f" (the clearest {top:,} of {len(table):,})" if len(table) > top else ""
    lines = [f"  {kind}, with {100 * (1 - alpha):g}% intervals and adjusted p-values{cut}:"]
    for row in table.slice(0, top).to_pylist():
        cells = list(row.values())
        value, low, high, adjusted = (math.nan if cell is None else cell for cell in cells[:4])
        lines.append(
            f"    {value:+7.3f}  [{low:+.3f}, {high:+.3f}]  {adjusted:8.2g}  {' - '.join(map(str, cells[4:]))}"
        )
    return lines
