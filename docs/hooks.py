"""MkDocs hooks: the README as the first page, the reference, files outside docs/, and no requests to other hosts."""

import ast
import re
from pathlib import Path

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = re.compile(r"\]\(\.\./([^)#]+)")
"""In a page at the top of docs/, a link to another file of the repository."""
REMOTE = re.compile(r"""<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)=["']?(?:https?:)?//[^>]*>""")


def reference():
    """A page with the docstring of every public name."""
    imports = [node for node in ast.parse((ROOT / "rayising/__init__.pyi").read_text()).body if node.module]
    paths = {alias.name: f"rayising.{node.module}.{alias.name}" for node in imports for alias in node.names}
    entries = [f"::: {paths[name]}" for name in sorted(paths, key=str.lower)]
    return "\n\n".join(["# Functions and classes", "Each is `ri.NAME`.", *entries, "::: rayising.models"])


def on_files(files, config):
    readme = (ROOT / "README.md").read_text("utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=readme))
    files.append(File.generated(config, "reference.md", content=reference()))
    linked = {path for page in ROOT.glob("docs/*.md") for path in OUTSIDE.findall(page.read_text("utf-8"))}
    for path in linked:
        files.append(File.generated(config, f"repository/{path}.txt", abs_src_path=str(ROOT / path)))
    return files


def on_page_markdown(markdown, page, **_):
    return markdown if "/" in page.file.src_uri else OUTSIDE.sub(r"](repository/\1.txt", markdown)


def on_post_page(output, page, **_):
    if remote := REMOTE.search(output):
        raise PluginError(f"{page.file.src_uri} would fetch from another host: {remote[0]}")
