"""The rules of the source tree that no compiler or linter checks."""

import ast
import re
import subprocess
import sys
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


PARTICULAR_IN_RUST = re.compile(
    r"cfg(_attr)?!?\([^;{]*?\b(target_(os|family|vendor|env|arch)|unix|windows)\b|\blibc::|\"/proc"
)
PARTICULAR_IN_PYTHON = re.compile(
    r"\b(sys\.platform|os\.(name|sysconf|fdatasync))\b|^\s*(import|from) platform\b"
    r"|^from sys import .*\bplatform\b|[\"']/(proc|sys)\b"
    r"|\b(has|get)attr\(\s*(os|_?socket|fcntl|select|resource|errno|mmap)\b"
    r"|\b(F_FULLFSYNC|F_GETPATH|O_PATH|MSG_NOSIGNAL|SO_KEEPALIVE|SO_PEERCRED|ru_maxrss)\b"
    r"|\bTCP_KEEP(IDLE|INTVL|CNT)\b",
    re.M,
)


@pytest.mark.parametrize(
    ("tree", "files", "pattern"),
    [
        ("rust/core/src", "*.rs", PARTICULAR_IN_RUST),
        ("rust/net/src", "*.rs", PARTICULAR_IN_RUST),
        ("rust/bindings/src", "*.rs", PARTICULAR_IN_RUST),
        ("python/russet", "*.py", PARTICULAR_IN_PYTHON),
    ],
    ids=["core", "net", "bindings", "python"],
)
def test_platform_code_is_in_one_place(tree, files, pattern):
    found = [file for file in (ROOT / tree).rglob(files) if pattern.search(file.read_text())]
    places = {file.relative_to(ROOT / tree).parts[0].removesuffix(".rs") for file in found}
    assert places == {"platform"}, found


def test_the_platform_package_imports_little():
    names = [file.stem for file in (ROOT / "python/russet/platform").glob("[!_]*.py")]
    own = {"russet.platform", *(f"russet.platform.{name}" for name in names)}
    program = f"""
import os, sys
sys.path[:] = {sys.path}
import russet
before = set(sys.modules)
import {", ".join(own)}
print(*set(sys.modules) - before)"""
    loaded = subprocess.check_output([sys.executable, "-ISc", program], text=True).split()
    assert set(loaded) - {"russet._core", "_socket", "fcntl", "resource"} == own


@pytest.mark.parametrize("tree", ["benches", "deploy", "rust/fuzz"])
def test_programs_that_no_test_runs_import_names_that_exist(tree):
    files = (file for file in (ROOT / tree).rglob("*.py") if "target" not in file.parts)
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] in ("russet", "tests"):
            exec(ast.unparse(node), {})
