"""Telling the addresses of this process's stores from those of servers."""

import os
import weakref
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from russet.store.store import Store

Address: TypeAlias = tuple[str, int] | str
"""A host and a port, or the path of a Unix socket."""

_LOOPBACK = frozenset({"", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"})
_STORES: "weakref.WeakValueDictionary[Address, Store]" = weakref.WeakValueDictionary()


def tcp_address(host: object, port: int | str) -> Address:
    """All the usual names of this machine give one address."""
    name = str(host or "").lower()
    return "localhost" if name in _LOOPBACK else name, int(port)


def unix_address(path: str | bytes | os.PathLike[str]) -> Address:
    return os.path.normpath(os.fsdecode(path))


def announce(store: "Store", address: Address) -> None:
    _STORES[address] = store


def store_at(address: Address) -> "Store | None":
    """The store that has given out this address. A closed one has no claim to its port."""
    store = _STORES.get(address)
    return store if store and (isinstance(address, str) or not store._is_closed) else None
