"""Every public function and method has a full numpydoc docstring. The examples themselves run as doctests."""

import inspect
import re

import pytest

import rayising as ri


def public_functions():
    for module in (ri, ri.models):
        for name in sorted(module.__all__):
            thing = getattr(module, name)
            if inspect.isclass(thing) and not issubclass(thing, Exception):
                for member, method in inspect.getmembers(thing, inspect.isroutine):
                    if not member.startswith("_") and member in vars(thing) and callable(method):
                        yield pytest.param(method, id=f"{name}.{member}")
            elif inspect.isfunction(thing):
                yield pytest.param(thing, id=name)


def faults(function):
    """What a function's docstring lacks, or says of parameters that do not exist."""
    summary, *rest = re.split(r"\n\n([A-Z][\w ]+)\n-{3,}\n", inspect.getdoc(function) or "")
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    entries = re.findall(r"^(\S[^:\n]*).*\n +\S", sections.get("Parameters", ""), re.MULTILINE)
    described = {name.strip(" *") for entry in entries for name in entry.split(",")}
    signature = inspect.signature(function)
    named = {name for name, p in signature.parameters.items() if p.kind is not p.VAR_KEYWORD and name != "self"}
    takes_options = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())

    found = [f"{name} is not described" for name in sorted(named - described)]
    if not takes_options:
        found += [f"{name} is no parameter" for name in sorted(described - named)]
    elif described <= named:
        found.append("the options are not described")
    if not summary:
        found.append("no summary")
    if signature.return_annotation is not None and not re.match(r"\S.*\n +\S", sections.get("Returns", "")):
        found.append("no Returns")
    if ">>> " not in sections.get("Examples", ""):
        found.append("no example")
    return found


@pytest.mark.parametrize("function", list(public_functions()))
def test_a_public_function_is_fully_documented(function):
    assert faults(function) == []


def test_the_model_describes_its_constructor():
    assert faults(ri.IsingModel) == []


def test_each_omission_is_seen():
    def stale(data, alpha) -> float:
        """A summary.

        Parameters
        ----------
        data, beta
            Described.
        alpha
        """

    def bare(**options) -> None:
        pass

    assert faults(stale) == ["alpha is not described", "beta is no parameter", "no Returns", "no example"]
    assert faults(bare) == ["the options are not described", "no summary", "no example"]
