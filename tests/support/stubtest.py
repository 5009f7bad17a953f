"""Runs `python -m mypy.stubtest` on the extension. `make lint` calls this.

The stubs are a package of several files, and the extension is one module. stubtest compares a name
only in the file that defines it, so by itself it would skip them all. This gives each file a
module at run time, which has the names that `__init__.pyi` takes from that file.
"""

import ast
import runpy
import sys
from pathlib import Path
from types import ModuleType

from russet import _core

ROOT = Path(__file__).parents[2]
STUBS = ROOT / "python/russet/_core"
ALLOWLIST = Path(__file__).with_name("stubtest_allowlist.txt")


def add_modules():
    for file in STUBS.glob("_[a-z]*.pyi"):
        sys.modules[f"russet._core.{file.stem}"] = ModuleType(f"russet._core.{file.stem}")
    for statement in ast.parse((STUBS / "__init__.pyi").read_text()).body:
        if isinstance(statement, ast.ImportFrom) and statement.module.startswith("russet._core."):
            for alias in statement.names:
                setattr(sys.modules[statement.module], alias.name, getattr(_core, alias.name))


if __name__ == "__main__":
    add_modules()
    sys.argv[1:] = [
        *("russet._core", *_core.TYPE_NAMESPACES, "--allowlist", str(ALLOWLIST)),
        *("--mypy-config-file", str(ROOT / "pyproject.toml"), *sys.argv[1:]),
    ]
    runpy.run_module("mypy.stubtest", run_name="__main__")
