"""The code of the modules that are yet to be imported, held in memory.

A command's first use must work when the process has no free descriptor, has dropped its privileges,
or has had the package upgraded under it. Reading code is quick; running it is what takes the time.
"""

import os
import struct
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source, spec_from_file_location
from types import ModuleType

_TOP = __file__.rpartition("/assembly/")[0]
_PACKAGES = (
    *("platform", "declare", "kernel", "features", "types", "persistence"),
    *("configuration", "replication", "cluster", "sentinel", "server"),
)
_HELD: dict[str, "_Loader"] = {}


def hold_code(*more_packages: str) -> None:
    """A frozen program, or one in a zip file, has no such files and holds nothing."""
    if _Finder in sys.meta_path:
        return
    for package in (*_PACKAGES, *more_packages):
        try:
            for name, path in _modules_in(f"russet.{package}", f"{_TOP}/{package}"):
                if name not in sys.modules:
                    _HELD[name] = _Loader(name, path)
        except OSError:
            continue  # An import that fails will name the cause.
    sys.meta_path.insert(0, _Finder)


class _Loader(SourceFileLoader):
    """It holds the bytecode, and the source too unless the bytecode's header rules out a need."""

    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        found = os.stat(path)
        self._stats = {"mtime": found.st_mtime, "size": found.st_size}
        self._files: dict[str, bytes] = {}
        with suppress(OSError):
            self._files = _read(cache_from_source(path))
        header = MAGIC_NUMBER + struct.pack("<3I", 0, int(found.st_mtime) % 2**32, found.st_size)
        if not any(bytecode.startswith(header) for bytecode in self._files.values()):
            self._files |= _read(path)

    def path_stats(self, path: str) -> Mapping[str, float]:
        return self._stats

    def get_data(self, path: str) -> bytes:
        if path in self._files:
            return self._files[path]
        if path != self.path:
            raise FileNotFoundError(path)  # Bytecode that has come since may be another version's.
        return super().get_data(path)  # For a traceback.

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._files = {}
        _HELD.pop(self.name, None)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader = _HELD.get(name)
        return spec_from_file_location(name, loader.path, loader=loader) if loader else None


def _modules_in(package: str, directory: str) -> Iterator[tuple[str, str]]:
    for name in os.listdir(directory):
        if name == "__init__.py":
            yield package, f"{directory}/{name}"
        elif name.endswith(".py"):
            yield f"{package}.{name[:-3]}", f"{directory}/{name}"
        elif name.isidentifier() and name != "__pycache__":
            yield from _modules_in(f"{package}.{name}", f"{directory}/{name}")


def _read(path: str) -> dict[str, bytes]:
    with open(path, "rb", buffering=0) as file:
        return {path: file.readall()}
