"""Imports run one way: tui, then addon, then engine."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FORBIDDEN = {
    "engine": ("aperture_ctx.addon", "aperture_ctx.tui", "mitmproxy", "textual"),
    "addon": ("aperture_ctx.tui", "textual"),
}


def imports_in(source, package):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def modules_of(layer):
    """Each file of a layer, with the package that it is in."""
    paths = sorted((ROOT / layer).rglob("*.py"))
    return [(path, ".".join(("aperture_ctx", *path.parent.relative_to(ROOT).parts))) for path in paths]


def forbidden_among(names, layer):
    return sorted(name for name in names if any(f"{name}.".startswith(f"{banned}.") for banned in FORBIDDEN[layer]))


@pytest.mark.parametrize("line", ["import mitmproxy.http", "from aperture_ctx import tui", "from ..addon import proxy"])
def test_the_check_sees_each_form_of_import(line):
    assert forbidden_among(imports_in(f"def late():\n    {line}", "aperture_ctx.engine"), "engine")


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_no_file_names_a_layer_above_it(layer):
    found = {
        str(path.relative_to(ROOT)): forbidden_among(imports_in(path.read_bytes(), package), layer)
        for path, package in modules_of(layer)
    }
    assert found
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_loading_a_whole_layer_loads_nothing_above_it(layer):
    names = [
        package if path.stem == "__init__" else f"{package}.{path.stem}"
        for path, package in modules_of(layer)
        if path.stem != "__main__"
    ]
    script = f"import sys, {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    assert forbidden_among(loaded.stdout.split(), layer) == []
