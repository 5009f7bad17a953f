"""Telling the addresses of this process's stores from those of servers."""

import os
import weakref
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from russet.store.store import Store

Address: TypeAlias = tuple[str, int] | str
"""A host and a port, or the path of a Unix socket."""

_LOOPBACK = frozenset({"", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::"})
_ANNOUNCED = weakref.WeakKeyDictionary["Store", set[Address]]()


def tcp_address(host: object, port: int | str) -> Address:
    """All the usual names of this machine give one address."""
    name = str(host or "").lower()
    return "localhost" if name in _LOOPBACK else name, int(port)


def unix_address(path: str | bytes | os.PathLike[str]) -> Address:
    return os.path.normpath(os.fsdecode(path))


def announce(store: "Store", address: Address) -> None:
    _ANNOUNCED.setdefault(store, set()).add(address)


def store_at(address: Address) -> "Store | None":
    """The store that has given out this address. A closed one has no claim to its port."""
    closed = None
    for reference in _ANNOUNCED.keyrefs():
        if (store := reference()) and address in _ANNOUNCED[store]:
            if not store._is_closed:
                return store
            closed = store
    return closed if isinstance(address, str) else None
