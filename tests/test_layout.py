"""The rules of the source tree that no compiler or linter checks."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BINDINGS = ROOT / "rust/bindings/src"
LAYERS = [
    {"embedded", "lua", "sockets"},
    {"dispatch"},
    {"host", "log"},
    {"platform"},
]
"""A module of the bindings may lead to those in later rows, and to no other one of these."""


def reachable(start, edges):
    found, pending = set(), [start]
    while pending:
        new = edges.get(pending.pop(), set()) - found
        found |= new
        pending += new
    return found


def imports_of_bindings():
    """For each module at the top of the crate, the others that its code names."""
    modules = set(re.findall(r"^mod (\w+);", (BINDINGS / "lib.rs").read_text(), re.M))
    edges = {module: set() for module in modules}
    for file in BINDINGS.rglob("*.rs"):
        parts = file.relative_to(BINDINGS).with_suffix("").parts
        if parts[0] in modules:
            code = re.sub(r"//.*", "", file.read_text())
            depth = len(parts) - (parts[-1] == "mod")
            root = rf"(?:crate::|(?<!::)(?:super::){{{depth}}})"
            for path in re.findall(root + r"(\w+|\{[^;]*)", code):
                edges[parts[0]] |= modules.intersection(re.findall(r"\w+", path)) - {parts[0]}
    return edges


def test_imports_in_the_bindings_point_one_way():
    edges = imports_of_bindings()
    assert "dispatch" in edges["sockets"] & edges["embedded"]
    forbidden = set()
    for layer in LAYERS:
        forbidden |= layer
        for module in layer:
            assert reachable(module, edges) & forbidden == set(), module


@pytest.mark.parametrize(
    ("crate", "is_bound"),
    [("russet-core", False), ("russet-net", False), ("russet-bindings", True)],
)
def test_only_the_bindings_depend_on_pyo3(crate, is_bound):
    edges = {}
    for package in tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]:
        needed = {entry.split()[0] for entry in package.get("dependencies", [])}
        edges.setdefault(package["name"], set()).update(needed)
    assert crate in edges
    assert any(name.startswith("pyo3") for name in reachable(crate, edges)) == is_bound
