"""Wrapping each module of the client libraries: now if it is loaded, or else when it is."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from russet.client.interception import asynchronous, pushes, retries, sync, topologies

_WRAPPERS: dict[str, Callable[[ModuleType], None]] = {
    f"{library}.{module}": wrapper
    for library in ("redis", "valkey")
    for module, wrapper in {
        "connection": sync.wrap_connections,
        "client": pushes.wrap_subscribers,
        "retry": retries.wrap_sync,
        "sentinel": topologies.wrap_sentinel,
        "cluster": topologies.wrap_cluster,
        "asyncio.connection": asynchronous.wrap_connections,
        "asyncio.retry": retries.wrap_async,
        "asyncio.sentinel": topologies.wrap_async_sentinel,
        "asyncio.cluster": topologies.wrap_cluster,
    }.items()
}


def intercept_libraries() -> None:
    if _Finder not in sys.meta_path[:1]:
        sys.meta_path[:] = [_Finder, *(each for each in sys.meta_path if each is not _Finder)]
    for name, wrapper in _WRAPPERS.items():
        if isinstance(sys.modules.get(name), ModuleType):
            wrapper(importlib.import_module(name))  # It waits for a thread that is importing it.


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _WRAPPERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and spec.loader:
                spec.loader = _WrappingLoader(spec.loader)
                return spec
        return None


class _WrappingLoader(Loader):
    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _WRAPPERS[module.__name__](module)
