"""Redis inside Python."""

import importlib
import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from russet import asyncio as asyncio
    from russet._core import BloomFilter, CountingBloomFilter, __version__, key_slot
    from russet.client.sync import Redis
    from russet.client.targets import connect
    from russet.store.store import Store
    from russet.testing.patches import patch

__all__ = [
    "BloomFilter",
    "CountingBloomFilter",
    "Redis",
    "Store",
    "__version__",
    "connect",
    "key_slot",
    "patch",
]

# Each name is imported on first use: pytest loads this package in every run, for its plugin, and
# the server has no need of redis-py.
_MODULES = {
    "Redis": "client.sync",
    "connect": "client.targets",
    "Store": "store.store",
    "patch": "testing.patches",
}
_SUBMODULES = ("asyncio", "patterns")

# Stores close at exit through `weakref.finalize`, whose exit hook dates from its first use. Using
# it now lets the hooks that the program goes on to register run while its stores are still open.
weakref.finalize(importlib, lambda: None)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"russet.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'russet' has no attribute {name!r}")
        from russet._core import uninterrupted

        # A store may be open already, and a signal handler must not find its modules half made.
        module = uninterrupted(importlib.import_module, f"russet.{_MODULES.get(name, '_core')}")
        globals()[name] = value = getattr(module, name)
        return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
