"""`rayising plan`: the samples that a test needs."""

import json
from typing import Any

import click

import rayising as ri
from rayising.cli.options import alternative_options, given


@click.command()
@click.argument("test", type=click.Choice(["independence", "identity", "connectivity", "cycle", "clique", "property"]))
@click.option("--spins", "n_spins", type=int, required=True, help="The number of spins.")
@click.option("--method", help="Plan for this method alone. By default all are listed.")
@click.option("--alpha", type=float, help="The level at which to reject, 0.05 by default.")
@alternative_options
@click.option("--min-coupling", type=float, help="Graph tests: the weakest coupling that matters.")
@click.option("--size", type=int, help="The number of spins in the clique.")
@click.option("--samples", type=int, help="Graph tests: also give the least risk of any test on this many samples.")
@click.option("--json", "as_json", is_flag=True, help="Print the plan as one JSON object.")
def plan(test: str, method: str | None, samples: int | None, as_json: bool, **options: Any) -> None:
    """How many samples are proved to give a test its power?

    Independence and identity need --epsilon, and the graph tests --min-coupling.
    """
    options = given(**options)
    sizes = {name: _size(test, name, options) for name in ([method] if method else _methods(test))}
    if not (found := [size for size in sizes.values() if isinstance(size, int)]):
        raise ri.InputError(str(next(iter(sizes.values()))))
    answer: dict[str, Any] = {
        "test": test,
        "methods": [
            {
                "method": name,
                "n_samples": size if isinstance(size, int) else None,
                "rate": getattr(size, "rate", None),
                "notes": getattr(size, "notes", ()) if isinstance(size, int) else [size],
            }
            for name, size in sizes.items()
        ],
        "lower_bounds": [bound._asdict() for bound in getattr(found[0], "lower_bounds", ())],
        "variances": getattr(found[0], "variances", {}),
    }
    if samples is not None:
        limits = {name: value for name, value in options.items() if name not in ("alpha", "power")}
        answer["risk_lower_bound"] = ri.risk_lower_bound(test, n_samples=samples, **limits)
    click.echo(json.dumps(answer) if as_json else _text(answer))


def _methods(test: str) -> tuple[str, ...]:
    from rayising.theory.distribution_sizes import METHODS

    if test in METHODS:
        return ("auto", *METHODS[test])
    from rayising.theory import graph_sizes

    return tuple(graph_sizes.METHODS[test])


def _size(test: str, method: str, options: dict[str, Any]) -> int | str:
    """The sample size, or why there is none."""
    try:
        return ri.sample_size(test, method=method, **options)
    except ri.InputError as error:
        return str(error)


def _text(answer: dict[str, Any]) -> str:
    lines = [f"Samples that guarantee the power of the {answer['test']} test"]
    for row in answer["methods"]:
        size = f"{row['n_samples']:,}" if row["n_samples"] else "-"
        lines.append(f"  {row['method']:30}{size:>19}  {row['rate'] or ''}".rstrip())
        lines += [f"    {note}" for note in row["notes"]]
    if answer["lower_bounds"]:
        lines.append("Rates are for n spins, m edges, couplings up to J and fields up to h, and leave out logarithms.")
        lines.append("No test does with fewer than a constant times these rates")
    for bound in answer["lower_bounds"]:
        lines.append(f"  {bound['rate']:30}{bound['value']:>19,.4g}  {bound['source']}: {bound['instance']}")
    if answer["variances"]:
        lines.append("The temperature is high, so a row's statistics have variances of at most")
    lines += [f"  {name:30}{variance:>19,.4g}" for name, variance in answer["variances"].items()]
    if "risk_lower_bound" in answer:
        lines.append(f"On those samples, any test's two error rates add up to {answer['risk_lower_bound']:.4g} or more")
    return "\n".join(lines)


COMMANDS = (plan,)
