"""Ray's private names stay in one module. import-linter sees an external package only as a whole, so this checks it."""

import ast
from pathlib import Path

import pytest

import rayising

ROOT = Path(rayising.__file__).parent


def private_uses(source):
    """The imports from Ray, attributes of it and keywords to it that have a part starting with one underscore."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Attribute):
            names.append(ast.unparse(node))
        elif isinstance(node, ast.Call):
            names += [f"{ast.unparse(node.func)}.{keyword.arg}" for keyword in node.keywords]
    return [name for name in names if name.startswith("ray.") and "._" in name.replace(".__", "")]


def test_only_one_module_uses_private_names():
    users = [path for path in ROOT.rglob("*.py") if private_uses(path.read_text("utf-8"))]
    assert users == [ROOT / "engine" / "ray" / "internals.py"]


@pytest.mark.parametrize(
    "source", ["import ray._private", "from ray import _raylet", "ray.worker._global_node", "ray.init(_temp_dir='x')"]
)
def test_each_kind_of_use_is_seen(source):
    assert private_uses(source)
